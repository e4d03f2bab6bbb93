"""One small corpus, in each of the shapes that public corpora have."""

import csv
import io
import json
from collections.abc import Callable
from typing import NamedTuple

TEXT = [
    ("Ines Varga met us in Porto .", "B-PER I-PER O O O B-LOC O"),
    ('We said " well , go " to Tomas', "O O O O O O O O B-PER"),
    ("Lake Ohrid is 1/2 as deep", "B-LOC I-LOC O O O O"),
    ("Trains left Ghent early", "O O B-LOC O"),
]
X, Y = ([pair[side].split() for pair in TEXT] for side in (0, 1))
NAMES = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


class Shape(NamedTuple):
    name: str  # of the file
    write: Callable  # from X and y to its text
    options: str = ""  # that read it, which a message must name if they are missing


def rows(pattern, before="", after="\n", top=""):
    """A token a line. In the patterns, n is the token's number and s is its sequence's."""

    def write(X, y):
        text = top
        for s, pairs in enumerate(map(zip, X, y), 1):
            text += before.format(s=s)
            for n, (word, label) in enumerate(pairs, 1):
                first, bare = f"Sentence: {s}" * (n == 1), label.partition("-")[0]
                text += pattern.format(word=word, label=label, n=n, s=s, first=first, bare=bare)
            text += after
        return text

    return write


def in_csv(write, **style):
    """The same rows, which have tabs, as the csv module writes them."""

    def rewrite(X, y):
        lines = write(X, y).splitlines()
        csv.writer(text := io.StringIO(), **style).writerows(line.split("\t") for line in lines)
        return text.getvalue()

    return rewrite


def lines(line, top=""):
    return lambda X, y: top + "".join(line(*pair) + "\n" for pair in zip(X, y, strict=True))


def side_by_side(x, y):
    return " ".join(x) + "\t" + " ".join(y)


def tagged(mark):
    return lambda x, y: " ".join(map(mark.join, zip(x, y, strict=True)))


def records(X, y, tokens="tokens", labels="ner_tags"):
    return [{"id": n, tokens: x, labels: y} for n, (x, y) in enumerate(zip(X, y, strict=True))]


CONLLU = "{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t"
NUMBERED = rows("{s}\t{word}\t{label}\n", after="", top="sentence\tword\ttag\n")
SHAPES = [
    Shape("plain.conll", rows("{word} {label}\n")),
    Shape("label-first.bio", rows("{label}\t{word}\n"), "--label 1"),
    Shape("label-early.tsv", rows("{word}\t{label}\t{word}\t{bare}-Code\n"), "--label 2"),
    Shape(
        "numbered.tsv", rows("{n}\t{word}\t{label}\t-\n", "# id = {s}\n"), "--columns 2 --label 3"
    ),
    Shape("header.tsv", rows("{word}\t{label}\n", top="Mot\tClasse\n"), "--header"),
    Shape(
        "header-and-comments.tsv",
        rows(
            "{word}\t{label}\t{bare}-fine\t_\n", "# doc:id = {s}\n", top="TOKEN\tNE\tFINE\tMISC\n"
        ),
        "--header --label 2",
    ),
    Shape(
        "colon-comments.bio", rows("{word} {label}\n", "# from:\t\tpage-{s}\n"), "--comment '# '"
    ),
    Shape(
        "tab-comments.tsv",
        rows("{n}\t{word}\t{label}\tO\n", "#\tsource-{s}\t[2001-02-03]\t\n"),
        "--comment '#' --columns 2 --label 3",
    ),
    Shape(
        "offsets.tsv",
        rows("{s}-{n}\t{n}-{n}\t{word}\t{label}\t\n", "#Text=...\n", top="#FORMAT=TSV 3\n\n\n"),
        "--comment '#' --columns 3",
    ),
    Shape("ids.tsv", rows("{s}\t{word}\t{label}\n", after=""), "--sequence 1"),
    Shape("first-ids.tsv", rows("{first}\t{word}\t{label}\n", after=""), "--sequence 1"),
    Shape("ids-and-header.tsv", NUMBERED, "--header --sequence 1"),
    Shape("ids.csv", in_csv(NUMBERED), "--sequence 1"),
    Shape("semicolons.csv", in_csv(NUMBERED, delimiter=";", quoting=csv.QUOTE_ALL), "--sequence 1"),
    Shape("commas.txt", in_csv(NUMBERED), "--format csv --sequence 1"),
    Shape("no-header.csv", in_csv(rows("{s}\t{word}\t{label}\n", after="")), "--sequence 1"),
    Shape("blank-rows.csv", in_csv(rows("{word}\t{label}\t\n", after="\t\t\n", top="w\tt\t\n"))),
    Shape(
        "first-ids.csv",
        in_csv(rows("{first}\t{word}\t{label}\n", after="", top="Sentence #\tWord\tTag\n")),
        "--sequence 1",
    ),
    Shape(
        "ids-last.csv",
        in_csv(rows("{word}\t{label}\t{s}\n", after="", top="word\ttag\tsentence\n")),
        "--sequence 3",
    ),
    Shape("slashes.txt", lines(tagged("/")), "--format tagged"),
    Shape("indented.txt", lines(lambda *pair: "\n\t" + tagged("/")(*pair)), "--format tagged"),
    Shape("underscores.txt", lines(tagged("_")), "--format tagged --separator _"),
    Shape("side-by-side.tsv", lines(side_by_side), "--format parallel"),
    Shape(
        "with-intents.tsv",
        lines(lambda x, y: f"17\t{side_by_side(x, y)}\tgreeting"),
        "--format parallel --columns 2 --label 3",
    ),
    Shape("side-by-side.csv", in_csv(lines(side_by_side, "text\tslots\n")), "--format parallel"),
    Shape("lists.csv", in_csv(lines(lambda x, y: f"{x}\t{y}", "a\tb\n")), "--format parallel"),
    Shape(
        "lists.tsv",
        in_csv(lines(lambda x, y: f"1\t{x}\t{y}", "id\ttokens\tner_tags\n"), delimiter="\t"),
        "--format parallel --separator tab --columns 2",
    ),
    Shape("numbered-comments.txt", rows("{word} {label}\n", "# {s}\n"), "--comment '# '"),
    Shape("numbered.conllu", rows("{n}\t{word}\t{label}\n"), "--format columns --columns 2"),
    Shape(
        "lemmas.csv",
        in_csv(
            rows(
                "{s}{n}\t{word}{n}x\t{s}\t{word}\t{label}\n",
                after="",
                top="row\tlemma\tid\tword\ttag\n",
            )
        ),
        "--sequence 3 --columns 4",
    ),
    Shape("array.json", lambda X, y: json.dumps(records(X, y), indent=2)),
    Shape(
        "other-keys.json",
        lambda X, y: json.dumps(records(X, y, "sentence", "ner"), sort_keys=True),
        "--columns sentence --label ner",
    ),
    Shape("plus.conllup", rows("{n}\t{word}\t{label}\n", top="# global.columns = ID FORM NER\n")),
    Shape(
        "reordered.conllup",
        rows("{n}\t{word}\t{label}\tX\n", top="# global.columns = ID FORM NE UPOS\n"),
        "--label NE",
    ),
    Shape("eleven.conllu", rows(CONLLU + "_\t{label}\n"), "--label 11"),
    Shape("misc.conllu", rows(CONLLU + "Gloss=x|name={label}\n"), "--label MISC.name"),
]
