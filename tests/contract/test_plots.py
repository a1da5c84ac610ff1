import numpy as np
import pandas as pd
import pytest
import quadrica as q
from numpy.testing import assert_allclose, assert_array_equal


def test_an_ellipse_with_its_support(iris, ax):
    X = pd.DataFrame(iris[0][:, :2], columns=["cost $a$", "$b^$"])
    fit = q.minimum_volume_ellipsoid(X)
    assert fit.plot(X, ax=ax) is ax
    assert_allclose(fit.ellipsoid.squared_distance(ax.lines[0].get_xydata()), 2)
    assert_array_equal(ax.collections[1].get_offsets(), X.iloc[fit.support])
    ax.figure.canvas.draw()


def test_a_projection_reaches_as_far_as_the_ellipsoid(iris, ax):
    model = q.ConditionalMVE().fit(iris[0])
    edge = model.plot(columns=("x3", 1), ax=ax).lines[0].get_xydata()
    reach = model.location_ + np.sqrt(4 * np.diag(model.covariance_))
    assert_allclose(edge.max(axis=0), reach[[3, 1]], rtol=1e-4)
    with pytest.raises(ValueError, match="columns holds 9"):
        model.plot(columns=(0, 9), ax=ax)


@pytest.mark.parametrize("rows", [[[0, 0], [2, 2]], [[1, 1]]])
def test_flat_ellipses_draw(rows, ax):
    edge = q.minimum_volume_ellipsoid(rows).plot(ax=ax).lines[0].get_xydata()
    assert_allclose([edge.min(), edge.max()], [np.min(rows), np.max(rows)], atol=1e-4)


def test_regions_show_the_predictions(iris, ax):
    X, y = iris[0][:, 2:], np.array(["_a", "b", "c"])[iris[1]]
    model = q.EllipsoidClassifier(0.5).fit(X, y)
    image = model.plot(X, y, ax=ax).images[0]
    left, right, bottom, top = image.get_extent()
    corners = image.get_array()[[0, 0, -1, -1], [0, -1, 0, -1]].astype(int)
    expected = model.predict([[left, bottom], [right, bottom], [left, top], [right, top]])
    assert_array_equal(model.classes_[corners], expected)
    assert len(ax.get_legend().get_texts()) == 3
