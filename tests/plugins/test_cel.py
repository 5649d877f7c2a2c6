import subprocess
import sys

import pytest

from gangline_plugins.devices.cel import CelDevice, SelectorError, check, matches

ATTRIBUTES = {
    "model": {"string": "a100"},
    "index": {"int": 3},
    "healthy": {"bool": True},
    "firmware": {"version": "1.10.0-rc.2+build5"},
    "bus.example.com/root": {"string": "pci0"},
}
GPU = CelDevice("gpu.example.com", ATTRIBUTES, {"memory": {"value": "80Gi"}})


def spelled_out(expression):
    return expression.replace("OWN", "device.attributes['gpu.example.com']").replace(
        "MEMORY", "device.capacity['gpu.example.com'].memory"
    )


def doubled(times):
    binds = "".join(f"cel.bind(s{n + 1}, s{n} + s{n} + s{n} + s{n}, " for n in range(times))
    return f"cel.bind(s0, '{'x' * 100}', {binds}s{times}.size() > 0{')' * (times + 1)}"


TRUE = [
    "device.driver == 'gpu.example.com' && !device.allowMultipleAllocations",
    "OWN.healthy",
    "OWN.model == 'a100' && OWN.index in [1, 3] && OWN.index < 3.5",
    "device.attributes['bus.example.com'].root == 'pci0' && !has(OWN.root)",
    "cel.bind(gpu, OWN, gpu.healthy && gpu.index == 3)",
    "OWN.?absent.orValue(7) == 7 && OWN.?index.hasValue()",
    "OWN.absent == 1 || true",
    "google.protobuf.Int64Value{value: 3} == OWN.index && {'a': OWN.index}.a == 3",
    "b'\\xff'.size() == 1 && 1u == 1u && 1.5 > 1.0 && [?OWN.?absent] == []",
    # Unknown domains
    "device.attributes['other'].size() == 0 && device.capacity.other == {}",
    "!has(device.attributes['other'].model)",
    "device.attributes['other'].?model.orValue('none') == 'none'",
    "device.attributes[?'other'].hasValue()",
    "device.attributes[OWN.model + '.com'].size() == 0",
    "cel.bind(d, device, cel.bind(domains, d.attributes, domains['other'].size() == 0))",
    "!('other' in device.attributes && device.attributes['other'].model == 'a')",
    "device.attributes['other'] == {} && device.attributes.size() == 2",
    "device.attributes.exists(d, device.attributes[d].exists(name, name.startsWith('ro')))",
    "device.capacity.all(d, device.capacity[d].all(n, device.capacity[d][n].sign() == 1))",
    # Quantities
    "MEMORY == quantity('81920Mi') && MEMORY != quantity('80G')",
    "MEMORY.compareTo(quantity('80Gi')) == 0 && MEMORY.compareTo(quantity('1Ti')) == -1",
    "MEMORY.isGreaterThan(quantity('9Gi')) && MEMORY.isLessThan(quantity('100G'))",
    "MEMORY.add(quantity('1Gi')).sub(quantity('81Gi')).add(5).sub(2).asInteger() == 3",
    "quantity('1500m').asApproximateFloat() > 1 && !quantity('1500m').isInteger()",
    "quantity('1e3').isInteger() && !quantity('1e30').isInteger()",
    "quantity('-1').sign() == -1 && sign(quantity('0')) == 0",
    "quantity('0.1n') == quantity('1n')",
    "isQuantity('1.5Gi') && !isQuantity('1GB') && !isQuantity(' 1')",
    # Versions
    "OWN.firmware == semver('1.10.0-rc.2')",
    "[OWN.firmware.major(), OWN.firmware.minor(), OWN.firmware.patch()] == [1, 10, 0]",
    "OWN.firmware.isGreaterThan(semver('1.9.0')) && OWN.firmware.isLessThan(semver('1.10.0'))",
    "OWN.firmware.compareTo(semver('1.10.0-rc.10')) == -1",
    "semver('1.0.0-9').isLessThan(semver('1.0.0-a'))",
    "semver('1.0.0-a').isLessThan(semver('1.0.0-a.1'))",
    "semver('v01.2', true) == semver('1.2.0')",
    "isSemver('1.2.3') && !isSemver('1.2') && !isSemver('01.2.3') && isSemver('v1', true)",
    # Strings, sets and lists
    "OWN.model.upperAscii().replace('A', 'H') == 'H100'",
    "OWN.model.substring(1, 4) == '100' && 'é€x'.substring(1, 2).substring(0, 1) == '€'",
    "OWN.model.substring(1) == '100' && ['ab'].all(s, s.substring(0, s.size()) == s)",
    "OWN.model.matches('^[ah][0-9]{3}$')",
    "!OWN.model.matches('^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$')",
    "device.driver.split('.').join('/') == 'gpu/example/com'",
    "'%s-%d'.format([OWN.model, OWN.index]) == 'a100-3'",
    "sets.contains(['a100', 'h100'], [OWN.model]) && !sets.contains([1], [true])",
    "sets.equivalent([1, 2, 2], [2, 1]) && !sets.intersects([1], [2])",
    "[1, 2].isSorted() && [1, 2].sum() == 3 && [2, 1].min() == 1 && [1, 2].max() == 2",
    "lists.range(4).map(n, n * 2).filter(n, n > 2).reverse() == [6, 4]",
    " || ".join(f"OWN.model == 'a{number}'" for number in range(101)),
]


@pytest.mark.parametrize("expression", TRUE, ids=lambda expression: expression[:60])
def test_an_expression_holds_and_its_negation_does_not(expression):
    assert matches(spelled_out(expression), GPU) is True
    assert matches(f"!({spelled_out(expression)})", GPU) is False


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("", "does not compile"),
        ("device.driver ==", "does not compile: line 1, column 17"),
        ("gpu.model == 'a'", "undeclared reference to 'gpu.model'$"),
        ("(" * 100 + "true" + ")" * 100, "recursion limit"),
        ("'\ud800' == ''", "does not compile"),
        ("1 + 1", "true or false, but gives a value of type int"),
        ("true" + " " * 10240, "longer than 10240 bytes"),
        ("lists.range(99).all(a, lists.range(99).all(b, lists.range(99).all(c, true)))", "costly"),
        ("lists.range(OWN.index).size() > 0", "costly"),
        ("lists.range(3000).map(n, n).size() > 0", "costly"),
        (doubled(12), "costly"),
        ("cel.bind(s, '" + "x" * 999 + "', s.replace('', s).replace('', s) == '')", "costly"),
        ("OWN.model.matches('\\\\pL{50}')", "costly"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_an_unusable_expression_is_refused_without_a_device(expression, message):
    with pytest.raises(SelectorError, match=message):
        check(spelled_out(expression))
    with pytest.raises(SelectorError, match=message):
        matches(spelled_out(expression), GPU)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("OWN.model.substring(1, 5) == ''", "out of range"),
        ("OWN.absent == 1", 'failed on a device: Key not found in map : "absent"'),
        ("device.attributes['other'].model == 'a'", '"model"'),
        ("OWN.model", "true or false, but gives a value of type string"),
        ("OWN.model > 1", "No matching overloads"),
        ("MEMORY.isLessThan(quantity('lots'))", "'lots' is not a quantity"),
        ("MEMORY.isLessThan(OWN.firmware)", "expected a quantity"),
        ("MEMORY.major() == 1", "expected a semantic version"),
        ("quantity('0.5').asInteger() == 0", "not a 64-bit integer"),
        ("semver('1.2').major() == 1", "not a semantic version"),
        ("[].min() == 1", "empty list"),
        ("[OWN.model, 1].isSorted()", "failed on a device"),
        ("OWN.model.matches('(')", "invalid regular expression"),
    ],
)
def test_an_expression_can_fail_on_a_device(expression, message):
    check(spelled_out(expression))
    with pytest.raises(SelectorError, match=message):
        matches(spelled_out(expression), GPU)


@pytest.mark.parametrize("value", [{"floats": [1]}, {"version": "one"}, {"versions": [1]}])
def test_an_unreadable_attribute_fails_only_the_selectors_that_read_it(value):
    device = CelDevice("d", {"odd": value, "even": {"int": 2}}, {})
    assert matches("device.driver == 'd' && device.attributes['d'].even == 2", device)
    with pytest.raises(SelectorError, match=r"failed on a device: .*odd"):
        matches("device.attributes['d'].odd == 1", device)


@pytest.mark.parametrize(
    ("value", "present", "absent"),
    [
        ({"string": "ab"}, "'ab'", "'a'"),
        ({"strings": ["a", "b"]}, "'b'", "'ab'"),
        ({"int": 1}, "1", "2"),
        ({"ints": [0, 1]}, "1", "true"),
        ({"bools": [False]}, "false", "true"),
        ({"version": "1.2.3"}, "semver('1.2.3')", "semver('1.2.4')"),
        ({"versions": ["1.0.0", "2.0.0+x"]}, "semver('2.0.0')", "semver('3.0.0')"),
    ],
)
def test_includes_takes_a_scalar_or_a_list(value, present, absent):
    device = CelDevice("d", {"x": value}, {})
    assert matches(f"device.attributes['d'].x.includes({present})", device)
    assert not matches(f"device.attributes['d'].x.includes({absent})", device)


def test_the_cost_of_a_loop_depends_on_the_device():
    expression = spelled_out("OWN.all(a, OWN.all(b, OWN.all(c, a + b != c)))")
    assert matches(expression, GPU)
    large = CelDevice("gpu.example.com", {f"a{n}": {"int": n} for n in range(32)}, {})
    with pytest.raises(SelectorError, match="too costly"):
        matches(expression, large)


def test_devices_are_equal_by_content():
    reordered = dict(reversed(ATTRIBUTES.items()))
    assert len({GPU, CelDevice("gpu.example.com", reordered, {"memory": {"value": "80Gi"}})}) == 1
    assert CelDevice("d", {"a": {"int": 1}}, {}) != CelDevice("d", {"a": {"bool": True}}, {})
    assert CelDevice("d", {}, {}) != CelDevice("d", {}, {}, allow_multiple_allocations=True)


def test_the_library_is_not_loaded_before_the_first_selector():
    program = (
        "import sys, gangline_plugins.devices.cel; assert 'cel_expr_python' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
