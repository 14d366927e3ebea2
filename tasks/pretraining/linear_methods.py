"""The optional methods: logistic regression on TF-IDF features or on a frozen sentence encoder."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from harness import InputError, import_extra

from ..field_notes import Note
from .corpus import Corpus
from .methods import Classifier, Method, TrainingFunction
from .options import Options

_TFIDF_L2_PENALTY = 1 / 30
_ENCODER_L2_PENALTY = 1 / 100
_MAX_TFIDF_FEATURES = 50_000
_MAX_ITERATIONS = 1000
_MAX_ERROR_LENGTH = 200


def build_linear_methods(corpus: Corpus, options: Options) -> dict[Method, TrainingFunction]:
    """Return the methods that `options` enable. Features are extracted only when one is trained."""
    methods = {}
    if options.tfidf:
        methods[Method.TFIDF] = _build_tfidf_method(corpus)
    if options.encoder:
        methods[Method.ENCODER] = _build_encoder_method(corpus, options.encoder)
    return methods


def _build_tfidf_method(corpus: Corpus) -> TrainingFunction:
    text_features = import_extra("sklearn.feature_extraction.text", "tfidf")
    vectorizer = text_features.TfidfVectorizer(
        analyzer=corpus.tokenize, sublinear_tf=True, max_features=_MAX_TFIDF_FEATURES
    )
    vectorizer.fit(corpus.pretraining_texts)
    return _build_linear_method(corpus, vectorizer.transform, _TFIDF_L2_PENALTY)


def _build_encoder_method(corpus: Corpus, model_name: str) -> TrainingFunction:
    sentence_transformers = import_extra("sentence_transformers", "encoder")
    try:
        encoder = sentence_transformers.SentenceTransformer(model_name)
    except (OSError, ValueError) as error:
        cause = str(error)[:_MAX_ERROR_LENGTH]
        raise InputError(f"cannot load encoder={model_name}: {cause}") from None
    encode_texts = partial(encoder.encode, normalize_embeddings=True)
    return _build_linear_method(corpus, encode_texts, _ENCODER_L2_PENALTY)


def _build_linear_method(
    corpus: Corpus, extract_features: Callable[[list[str]], Any], l2_penalty: float
) -> TrainingFunction:
    """The features do not depend on labels, so they are extracted once for all subsets."""
    linear_model = import_extra("sklearn.linear_model", "tfidf")
    all_notes = [*corpus.training_notes, *corpus.held_out_notes]
    row_index_by_note = {note: index for index, note in enumerate(all_notes)}
    extract_all_features = cache(partial(extract_features, [note.text for note in all_notes]))

    def select_features(notes: Sequence[Note]) -> Any:
        return extract_all_features()[[row_index_by_note[note] for note in notes]]

    def train_classifier(training_notes: Sequence[Note], run_number: int) -> Classifier:
        labels = [note.label for note in training_notes]
        if len(set(labels)) == 1:  # scikit-learn requires at least two classes
            return Classifier(lambda notes: [labels[0]] * len(notes), parameter_count=0)
        model = linear_model.LogisticRegression(alpha=l2_penalty, max_iter=_MAX_ITERATIONS)
        model.fit(select_features(training_notes), labels)
        parameter_count = model.coef_.size + model.intercept_.size
        return Classifier(
            lambda notes: model.predict(select_features(notes)).tolist(), parameter_count
        )

    return train_classifier
