"""Print the Wisconsin breast cancer data, which come with scikit-learn, as CSV."""

import csv
import sys

from sklearn.datasets import load_breast_cancer

data, writer = load_breast_cancer(), csv.writer(sys.stdout)
writer.writerow([*data.feature_names, "diagnosis"])
writer.writerows(
    [*row, data.target_names[k]] for row, k in zip(data.data.tolist(), data.target, strict=True)
)
