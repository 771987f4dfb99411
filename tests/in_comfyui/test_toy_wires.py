import pytest
from graphs import auto, sample

from devtools.in_process import outputs


@pytest.mark.parametrize("patch", [lambda model: model, auto])
@pytest.mark.parametrize("other", [{"only_class": 2}, {"points": 9}, {"classes": 3}], ids=str)
def test_a_latent_of_other_toy_points_is_refused_at_the_sampler(other, patch):
    def points(classes=4, **settings):
        distribution, model = outputs("FBGToyDistribution", num_classes=classes, max_depth=1)
        return model, *outputs("FBGToyPoints", distribution=distribution, **{"points": 8} | settings)

    model, positive, negative, latent = points()
    sides = {"positive": positive, "negative": negative, "steps": 2}
    with pytest.raises(ValueError, match="latent_image comes from another Toy Points than its positive"):
        sample(patch(model), points(**other)[-1], **sides)
    for fitting in (sides, sides | {"positive": negative}):
        assert sample(patch(model), points()[-1], **fitting)["samples"].shape == latent["samples"].shape
