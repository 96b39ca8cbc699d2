"""`collaboost demo`."""

from collaboost._cli.messages import say
from collaboost._cli.options import Seed


def demo(*, seed: Seed = 0) -> None:
    """Compare the learners on a real table that scikit-learn ships."""
    say("Breast Cancer Wisconsin (Diagnostic): 569 tumours, 30 measurements, malignant or benign.")
    from sklearn.datasets import load_breast_cancer

    from collaboost.study import compare

    X, y = load_breast_cancer(return_X_y=True)
    print(compare(X, y, n_repeats=1, random_state=seed, verbose=True))
    say("\nNext, with a table of your own: collaboost train DATA --target COLUMN -o model.json")
