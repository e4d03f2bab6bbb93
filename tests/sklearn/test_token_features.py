import pickle

import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from fastcrf.sklearn import CRF, TokenFeatures

NAMES, VERBS = (
    ["Ada", "Bob", "Eve", "Max", "Ida", "Tom"],
    ["sings", "runs", "eats", "naps", "hums", "jogs"],
)
X = [
    [name, verb][:: 1 - 2 * (i % 2)]
    for i, (name, verb) in enumerate(zip(NAMES, VERBS, strict=True))
]
Y = [["NAME" if word.istitle() else "VERB" for word in words] for words in X]


def test_a_search_finds_the_templates_that_generalise():
    grid = {"tokenfeatures__templates": ["U%x[0,0]", "U%x[0,0|shape|prefix1]"]}
    with pytest.warns(UserWarning, match="knows none"):  # of the held-out words
        search = GridSearchCV(make_pipeline(TokenFeatures(), CRF()), grid, cv=3).fit(X, Y)
    assert (search.best_index_, search.best_score_) == (1, 1)


def test_a_pickle_outlives_the_template_file(tmp_path):
    (path := tmp_path / "templates").write_text("U%x[0,0|shape]")
    saved = pickle.dumps(make_pipeline(TokenFeatures(path), CRF()).fit(X, Y))
    path.unlink()
    assert pickle.loads(saved).predict([["Zoe", "swims"]]).tolist() == [["NAME", "VERB"]]


def test_it_must_be_fitted_on_tokens_like_those_that_it_transforms():
    with pytest.raises(NotFittedError):
        TokenFeatures().transform(X)
    with pytest.raises(ValueError, match="X holds no token"):
        TokenFeatures().fit([[]])
    with pytest.raises(ValueError, match="expected a token of 1 column, got 2"):
        TokenFeatures().fit(X).transform([[("Ada", "N")]])
