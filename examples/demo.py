"""Cross-validate the ellipsoid classifier on real data that come with scikit-learn."""

import quadrica
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score

folds = StratifiedKFold(10, shuffle=True, random_state=0)
print("Accuracy by nested 10-fold cross-validation; beta is chosen inside each fold.\n")
for name, load in [("iris", load_iris), ("wine", load_wine), ("breast cancer", load_breast_cancer)]:
    X, y = load(return_X_y=True)
    accuracy = cross_val_score(quadrica.EllipsoidClassifierCV(), X, y, cv=folds).mean()
    print(f"  {name:<14}{len(X):>4} rows, {X.shape[1]:>2} columns   {accuracy:.1%}")

print("\nThe model for all the breast cancer rows:\n")
print(quadrica.EllipsoidClassifierCV().fit(X, y).summary())
