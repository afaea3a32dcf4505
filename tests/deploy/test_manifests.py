"""The manifests for Kubernetes, against its own schemas. tests/kernel runs them."""

import kubernetes_validate
import pytest
import yaml

from tests.support.run import REPOSITORY

pytestmark = pytest.mark.slow


def documents(name):
    return list(yaml.safe_load_all((REPOSITORY / "deploy" / name).read_text()))


@pytest.mark.parametrize("name", ["daemonset.yml", "entry-point.yml"])
def test_a_manifest_fits_the_schema(name):
    for document in documents(name):
        kubernetes_validate.validate(document, "1.34", strict=True)


def test_the_check_finds_a_misspelt_key():
    (pod,) = documents("entry-point.yml")
    pod["spec"]["containers"][0]["resources"]["limit"] = {"memory": "1Gi"}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(pod, "1.34", strict=True)
