"""The accuracy baseline for multi-label sets: a class-balanced SVM on character TF-IDF."""

from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from paircore.io.read.records import read_records


def svm_scores(train_file: Path, test_file: Path, longest_ngram: int) -> dict[str, float]:
    train, test = list(read_records(train_file)), list(read_records(test_file))
    labels = MultiLabelBinarizer().fit([record.labels for record in train + test])
    ngrams = TfidfVectorizer(analyzer="char", ngram_range=(1, longest_ngram), sublinear_tf=True)
    svm = OneVsRestClassifier(LinearSVC(class_weight="balanced", random_state=0))
    svm.fit(
        ngrams.fit_transform([record.text for record in train]),
        labels.transform([record.labels for record in train]),
    )
    truth = labels.transform([record.labels for record in test])
    answer = svm.predict(ngrams.transform([record.text for record in test]))
    micro, macro = (f1_score(truth, answer, average=mean, zero_division=1) for mean in ("micro", "macro"))
    return {"micro_f1": micro, "competition": (micro + macro) / 2}
