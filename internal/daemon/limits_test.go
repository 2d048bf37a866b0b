package daemon

import (
	"runtime/debug"
	"runtime/metrics"
	"testing"

	"edged/internal/engine"
	"edged/test/rig"
)

func TestTheCacheIsCutWhileTheSeriesOutnumberIt(t *testing.T) {
	size := cacheSize{whole: 30}
	for _, step := range []struct {
		series, cached uint64
		want           int64
	}{{0, 0, 30}, {100, 100, 30}, {110, 100, 30}, {120, 100, 10}, {400, 33, 3}, {250, 10, 3}, {120, 10, 10}, {90, 33, 30}, {90, 33, 30}, {90, 90, 30}} {
		if got := size.choose([]engine.PipelineAccount{{Series: step.series, Cached: step.cached}}); got != step.want {
			t.Errorf("%+v: got %d", step, got)
		}
	}
}

func TestTheCollectorGetsItsPaceBack(t *testing.T) {
	pace := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	rig.Eventually(t, "the stores of other tests to be calm", func() bool { return pace() != thriftyPercent })
	defer debug.SetGCPercent(debug.SetGCPercent(123))
	beThrifty()
	if beThrifty(); pace() != thriftyPercent {
		t.Errorf("the pace is %d", pace())
	}
	rig.Eventually(t, "the usual pace", func() bool { return pace() == 123 })
}
