package daemon

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"edged/internal/config"
	"edged/internal/daemon/core"
	"edged/internal/engine"
	"edged/internal/store"
)

// limitResources makes the Go runtime keep to limits.memory, unless the environment tells it otherwise.
func limitResources(memory int64) {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) > 2 {
		// More only wake each other. One is cheaper still, but then a busy engine delays acknowledgements, and brokers drop messages.
		runtime.GOMAXPROCS(2)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		// The rest is for what the runtime does not count, and for the heap's growth during a collection.
		debug.SetMemoryLimit(memory - memory/8 - 4<<20)
	}
}

// Badger takes 4 MiB or more for each table that it builds. A collection in that moment would count this
// as live, and let garbage gather to twice as much. So collections come early until the store is calm again.
const (
	thriftyPercent = 10
	thriftyFor     = 500 * time.Millisecond
)

// thrift is one for the process, as the collector is.
var thrift struct {
	sync.Mutex
	end   *time.Timer // nil while the collector has its usual pace
	usual int
}

func beThrifty() {
	thrift.Lock()
	defer thrift.Unlock()
	if thrift.end == nil {
		thrift.usual, thrift.end = debug.SetGCPercent(thriftyPercent), time.AfterFunc(thriftyFor, endThrift)
	} else if thrift.end.Stop() {
		thrift.end.Reset(thriftyFor)
	}
}

func endThrift() {
	thrift.Lock()
	defer thrift.Unlock()
	debug.FreeOSMemory()
	debug.SetGCPercent(thrift.usual)
	thrift.end = nil
}

// The parts of limits.memory. The store takes its own, and what is left lets garbage gather between collections.
func engineShare(memory int64) int64 { return max(memory-24<<20, memory/4) / 2 }
func queueShare(memory int64) int64  { return memory / 32 }

// A cacheSize chooses how much of its share the engine gets. Once the series outnumber those that
// fit, readings go to the disk whatever the size, and Badger's compactions need the room more.
type cacheSize struct {
	whole int64
	fit   uint64 // the most series that have been in memory at once

	cut, swamped bool
}

func (c *cacheSize) choose(pipelines []engine.PipelineAccount) int64 {
	var series, cached uint64
	for _, p := range pipelines {
		series, cached = series+p.Series, cached+p.Cached
	}
	c.fit = max(c.fit, cached)
	c.cut = series > c.fit+c.fit/8 || c.cut && series > c.fit
	c.swamped = series > 3*c.fit || c.swamped && series > 2*c.fit
	switch {
	case c.swamped:
		return c.whole / 10
	case c.cut:
		return c.whole / 3
	}
	return c.whole
}

// batchShare is the most results that a sink is handed at once. One with a dozen fields takes a KiB on its way.
func batchShare(memory int64) int { return int(min(memory>>15, store.MaxRead)) }

func settingsOf(c *config.Config) core.Settings {
	s := core.Settings{
		Plan: c.Plan, Frozen: c.Frozen,
		Engine: engine.Options{Memory: engineShare(c.Limits.Memory), History: c.Limits.Disk / 4},
	}
	for _, sink := range c.Sinks {
		s.Sinks = append(s.Sinks, core.Sink{Name: sink.Name, Once: !sink.Revisions})
	}
	return s
}

func storeOptions(c *config.Config) store.Options {
	return store.Options{Disk: c.Limits.Disk, Memory: c.Limits.Memory, Sinks: settingsOf(c).SinkNames(), Busy: beThrifty}
}
