import platform

import pytest

from tgbench.report.notes import get_processor
from tgbench.steps.provenance import parse_processor_name


def create_cpuinfo(name, family, model):
    return 2 * f"processor\t: 0\ncpu family\t: {family}\nmodel\t\t: {model}\nmodel name\t: {name}\nstepping\t: 2\n\n"


@pytest.mark.parametrize("name", ["AMD EPYC", "Intel(R) Xeon(R) Processor", "Intel(R) Xeon(R) CPU @ 2.20GHz"])
def test_generations_with_one_generic_name_are_different_processors(name):
    names = [parse_processor_name(create_cpuinfo(name, family, 1)) for family in (23, 26)]
    processors = [get_processor(f"{parsed}, threads: 1, cpu, float32") for parsed in names]
    assert processors == [f"{name} (family 23 model 1)", f"{name} (family 26 model 1)"]


@pytest.mark.parametrize("name", ["AMD EPYC 7763 64-Core Processor", "Intel(R) Core(TM) Ultra 7 155H"])
def test_a_name_with_a_product_number_is_unchanged(name):
    assert parse_processor_name(create_cpuinfo(name, 25, 1)) == name


def test_the_architecture_stands_for_a_missing_name():
    assert parse_processor_name("processor\t: 0\nCPU architecture: 8\n") == platform.machine()
