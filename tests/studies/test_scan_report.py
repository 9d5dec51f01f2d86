from rolerules.stats.intervals import Score
from rolerules.studies.scan.report import scan_finding
from rolerules.studies.scan.results import LayerResult, Scan


def test_the_finding_states_the_threshold_that_a_working_layer_met():
    def layer(number, surgery):
        score = Score(value=surgery, count=100, low=0, high=1)
        return LayerResult(layer=number, surgery=score, unpatched=0.6, site_is_used=True)

    layers = [layer(0, 0.25), layer(1, 0.35)]
    scan = Scan.model_construct(network="tiny", at="last", budget=1000, layers=layers)
    finding = scan_finding(scan)
    assert "at least 50% as often as the unpatched model" in finding
    assert "does so at layer 1." in finding


def test_a_model_that_fails_every_edit_is_not_said_to_be_untested():
    score = Score(value=0.3, count=6, low=0, high=1)
    layers = [LayerResult(layer=0, surgery=score, unpatched=0.0)]
    scan = Scan.model_construct(network="tiny", at="last", budget=1000, layers=layers)
    assert "the unpatched model gets no edited input right" in scan_finding(scan)
