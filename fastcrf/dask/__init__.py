"""Training on a Dask cluster, for corpora that outgrow one machine."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from fastcrf._extras import needs_extra

with needs_extra("dask"):
    from dask.bag import Bag
    from distributed import Client, LocalCluster, get_client

from fastcrf.chain.constraints import Constraints
from fastcrf.corpus import Choice
from fastcrf.corpus.request import from_keywords
from fastcrf.dask._data import ClusterData, check_algorithm
from fastcrf.dask._sources import source_of
from fastcrf.encoding.errors import brief
from fastcrf.encoding.targets import Label
from fastcrf.encoding.templates import TemplateSource
from fastcrf.model.model import Model
from fastcrf.model.saving import PathLike
from fastcrf.training.data import held_out_reader
from fastcrf.training.knowledge import Lexicons, Vectors
from fastcrf.training.pipeline import fit
from fastcrf.training.settings import Settings

__all__ = ["train"]


def train(
    data: Bag | PathLike | Iterable[PathLike],
    *,
    client: Client | None = None,
    templates: TemplateSource | None = None,
    lexicons: Lexicons | None = None,
    vectors: Vectors | None = None,
    tokenizer: str | None = None,
    template_syntax: str | None = None,
    edge_attributes: Collection[str] | None = None,
    format: str | None = None,
    columns: Choice = None,
    label: Choice = None,
    encoding: str = "utf-8",
    segment: bool = False,
    header: bool | None = None,
    sequence: int | str | None = None,
    comment: str | None = None,
    separator: str | None = None,
    labels_from: PathLike | Sequence[PathLike] | None = None,
    label_names: Sequence[str] | None = None,
    algorithm: str | None = "lbfgs",
    labels: Iterable[Label] | None = None,
    constraints: str | Constraints | None = None,
    start_end: bool = False,
    warm_start: Model | None = None,
    X_dev: Iterable[Any] | None = None,
    y_dev: Iterable[Any] | None = None,
    early_stopping: int | None = None,
    early_stopping_metric: str | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 300,
    n_jobs: int | None = None,
    verbose: bool = False,
    **options: Any,
) -> Model:
    """Fit the model of `fastcrf.train` to a corpus that the workers read and keep.

    Parameters
    ----------
    data : dask.bag.Bag, path or list of paths
        A bag of ``(x, y)`` pairs: a sequence and its labels, in any form that `fastcrf.train`
        takes. Or corpus files, which every worker can open; a large one is cut into
        partitions. If a worker dies its partitions are read again, and must give the same data.
    client : distributed.Client, optional
        By default the current one, or else a cluster on 127.0.0.1 for the length of the call. A
        script then needs ``if __name__ == "__main__":``.
    templates : str or Path, optional
        As in `fastcrf.train`. For files of text the default is ``"words"``.
    format, columns, label, encoding, segment, header, sequence, comment, separator, label_names
        How to read files, as in `fastcrf.read_corpus`.
    labels_from : path or list of paths, optional
        For each file, one with its labels.
    algorithm : {"lbfgs"}
        With ``c1 > 0`` it is OWL-QN. The online algorithms do not run on a cluster.
    X_dev, y_dev : optional
        Held-out data, which the client holds and scores.
    checkpoint : path, optional
        On the client's machine.
    n_jobs : int, optional
        The client's threads, and the one-thread workers of a cluster that this call starts. Any
        other worker uses the threads that it was started with.
    lexicons, vectors
        As in `fastcrf.train`. The client reads them, and sends them to each worker.
    tokenizer, labels, constraints, start_end, warm_start, early_stopping, early_stopping_metric
        As in `fastcrf.train`.
    template_syntax, edge_attributes, checkpoint_seconds, verbose
        As in `fastcrf.train`.
    **options
        As in `fastcrf.train`. `min_freq` counts over the whole corpus. There is no
        `sample_weight`, but CRFsuite's files keep their ``@weight``.

    Returns
    -------
    Model

    Examples
    --------
    >>> import dask.bag
    >>> pairs = [([{"word": "Ada"}, {"word": "sings"}], ["NAME", "VERB"])] * 4
    >>> model = train(dask.bag.from_sequence(pairs, npartitions=2), max_iterations=5, n_jobs=1)
    >>> model.predict([[{"word": "Ada"}]])
    [['NAME']]
    """
    settings = Settings(
        algorithm, options, constraints=constraints, start_end=start_end, warm_start=warm_start,
        early_stopping=early_stopping, early_stopping_metric=early_stopping_metric,
        checkpoint=checkpoint, checkpoint_seconds=checkpoint_seconds, n_jobs=n_jobs,
        verbose=verbose,
    )  # fmt: skip
    check_algorithm(settings.options["algorithm"])
    read_held_out = held_out_reader(X_dev, y_dev, settings)
    known = settings.new_encoding(
        templates, labels, lexicons=lexicons, vectors=vectors, tokenizer=tokenizer,
        template_syntax=template_syntax, edge_attributes=edge_attributes,
    )  # fmt: skip
    request = from_keywords(
        format=format, columns=columns, label=label, encoding=encoding, segment=segment,
        header=header, sequence=sequence, comment=comment, separator=separator,
        label_names=label_names, tokenizer=None,
    )  # fmt: skip
    source = source_of(data, request, labels_from, known.layout)
    with _connect(client, settings.num_threads) as client, ClusterData(source, client) as corpus:
        return fit(settings, lambda: corpus.read(known), read_held_out)


@contextmanager
def _connect(client: Client | None, num_workers: int) -> Iterator[Client]:
    if not isinstance(client, Client | None):
        raise TypeError(f"client must be a distributed.Client or None, got {brief(client)}")
    with ExitStack() as started:
        try:
            client = client or get_client()
        except ValueError:
            # Even with no dashboard a scheduler serves its health page, by default on a fixed port.
            cluster = LocalCluster(
                n_workers=num_workers, threads_per_worker=1, host="127.0.0.1",
                dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            )  # fmt: skip
            started.enter_context(cluster)
            client = Client(cluster, set_as_default=False, direct_to_workers=True)
            started.enter_context(client)
        if client.asynchronous:
            raise ValueError("training blocks, so it needs a Client that is not asynchronous")
        yield client
