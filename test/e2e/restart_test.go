//go:build long

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"edged/test/rig"
)

// The journal is fullest just before a checkpoint, so edged is killed at many fillings and the slowest start counts.
// Each kill comes when the broker has just taken a burst, so the engine is as far behind the intake as it gets.
func TestRestartWithAFullJournal(t *testing.T) {
	for _, series := range []int{1000, 300_000} {
		t.Run(fmt.Sprint(series, " series"), func(t *testing.T) {
			broker, config := startFastBroker(t)
			e := rig.StartEdged(t, config+sensors+hourly+toFile)
			timeRestart := func() time.Duration {
				e.Kill()
				began := time.Now()
				e.Start()
				e.WaitHealthy()
				return time.Since(began).Round(time.Millisecond)
			}
			empty, device, sent := timeRestart(), rig.Connect(t, broker.URL), 0
			var restarts []time.Duration
			for range 16 {
				waitForMessages(t, e, sent)
				var burst []row
				for range 60_000 {
					device := sent * 7919 % series // each in turn, but not in the order of their keys
					burst = append(burst, row{fmt.Sprint("d", device), epoch.Add(time.Duration(sent) * time.Millisecond), float64(sent%9973) / 100})
					sent++
				}
				device.PublishAll(messages(burst))
				rig.Eventually(t, "half of the burst", func() bool { return status(t, e).Messages.Received >= int64(sent-len(burst)/2) })
				restarts = append(restarts, timeRestart())
			}
			s := waitForMessages(t, e, sent)
			t.Logf("ready in %v with an empty journal, and then in %v; %d series are in memory", empty, restarts, s.Memory.Cached)
			if slowest := slices.Max(restarts); slowest > empty+time.Second {
				t.Errorf("%v is more than a second longer", slowest)
			}
		})
	}
}
