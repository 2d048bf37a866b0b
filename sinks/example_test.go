package sinks_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"edged/internal/settings"
	"edged/sinks"
	"edged/stream"
)

func climate() []stream.Result {
	start := stream.TimeOf(time.Date(2026, 3, 14, 9, 26, 0, 0, time.UTC))
	return []stream.Result{{
		Pipeline: "climate_1m",
		Tags:     stream.NewTags(stream.Tag{Name: "site", Value: "a"}, stream.Tag{Name: "device", Value: "d1"}),
		Time:     start, Start: start, End: start.Add(time.Minute),
		Fields: stream.Fields{{Name: "temp_count", Value: stream.IntegerValue(6)}, {Name: "temp_mean", Value: stream.NumberValue(21.4)}},
	}}
}

// yaml returns text as the settings that a configuration file would give.
func yaml(text string) stream.Setting { return settings.Parse("edged.yaml", []byte(text)).Root() }

func ExampleStdout() {
	sink := sinks.Stdout().Open(sinks.Env{})
	defer sink.Close()
	if _, err := sink.Write(context.Background(), climate()); err != nil {
		fmt.Println(err)
	}
	// Output: {"pipeline":"climate_1m","tags":{"device":"d1","site":"a"},"time":"2026-03-14T09:26:00Z","start":"2026-03-14T09:26:00Z","end":"2026-03-14T09:27:00Z","status":"final","revision":0,"fields":{"temp_count":6,"temp_mean":21.4}}
}

func ExampleRead() {
	spec := sinks.Read("screen", yaml(`file: {path: "-", format: line, flush: 5s}`), sinks.Scope{})
	fmt.Println(spec, spec.Flush)
	sink := spec.Open(sinks.Env{})
	defer sink.Close()
	if _, err := sink.Write(context.Background(), climate()); err != nil {
		fmt.Println(err)
	}
	// Output:
	// file standard output 5s
	// climate_1m,device=d1,site=a temp_count=6i,temp_mean=21.4 1773480360000000000
}

func ExampleEnv() {
	spec := sinks.Read("up", yaml(`mqtt: {broker: local, topic: "agg/{device}", format: line}`), sinks.Scope{})
	sink := spec.Open(sinks.Env{Relay: func(_ context.Context, m *stream.Message, qos byte) error {
		fmt.Printf("%s on %s at QoS %d: %s\n", m.Topic, m.Broker, qos, m.Payload)
		return nil
	}})
	defer sink.Close()
	if _, err := sink.Write(context.Background(), climate()); err != nil {
		fmt.Println(err)
	}
	// Output: agg/d1 on local at QoS 1: climate_1m,device=d1,site=a temp_count=6i,temp_mean=21.4 1773480360000000000
}

func ExampleSpec_Publishes() {
	scope := sinks.Scope{Brokers: yaml(`plant: {url: "tcp://plant"}`), Pipelines: []string{"climate_1m"}}
	spec := sinks.Read("up", yaml(`mqtt: {broker: plant, topic: "{device}/{pipeline}"}`), scope)
	fmt.Println(spec.Publishes("plant", "d1/climate_1m"), spec.Publishes("plant", "d1/temp"))
	// Output: true false
}

func ExampleFailure() {
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "120")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()
	sink := sinks.Read("cloud", yaml("influxdb: {database: sensors, url: "+busy.URL+"}"), sinks.Scope{}).Open(sinks.Env{})
	defer sink.Close()
	_, err := sink.Write(context.Background(), climate())
	if failure, ok := errors.AsType[*sinks.Failure](err); ok {
		fmt.Println(failure.Reason, failure.After, failure.Denied)
	}
	// Output: InfluxDB answered 429 Too Many Requests 2m0s false
}
