package config

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edged/ingest"
	"edged/internal/store"
)

var update = flag.Bool("update", false, "rewrite the schema and the expected mistakes")

const minimal = `inputs:
  sensors: {topic: sensors/+device}
pipelines:
  minutes: {from: sensors, window: {tumbling: {size: 1m}}}
`

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		write(t, path, got)
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	wantLines := append(strings.Split(string(want), "\n"), "(the end)")
	for i, line := range append(strings.Split(got, "\n"), "(the end)") {
		if line != wantLines[i] {
			t.Fatalf("%s:%d has\n%s\nbut the code gives\n%s\nIf that is right, run: go test ./internal/config -update", path, i+1, wantLines[i], line)
		}
	}
}

func parse(t *testing.T, name, text string) *Config {
	t.Helper()
	c, err := Parse(name, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Each fixture is a title, a configuration and the report on it. One without inputs is added to the minimal one.
func TestMistakes(t *testing.T) {
	const path, title, divider = "testdata/mistakes.txt", "=== ", "--- gives\n"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	folder, _ := os.Getwd()
	var got strings.Builder
	for _, fixture := range strings.Split(string(text), title)[1:] {
		name, rest, _ := strings.Cut(fixture, "\n")
		source, _, _ := strings.Cut(rest, divider)
		whole := source
		if !strings.Contains(source, "pipelines") {
			whole += minimal
		}
		_, err := Parse("edged.yaml", []byte(whole))
		if !errors.As(err, new(Mistakes)) {
			t.Errorf("%s: got %v, want mistakes", name, err)
		}
		report := strings.ReplaceAll(fmt.Sprint(err), folder+string(filepath.Separator), "")
		fmt.Fprintf(&got, "%s%s\n%s%s%s\n\n", title, name, source, divider, report)
	}
	golden(t, path, got.String())
}

func TestNoMistakeShowsASecret(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	for _, text := range []string{
		"sinks: {a: {influxdb: {url: 'http://h', token: hunter2, bukcet: b, org: o}}}",
		"sinks: {a: {influxdb: {bukcet: b, url: 'http://h', org: o, token: hunter2}}}",
		"sinks: {a: {influxdb: {url: 'http://me:hunter2@h', databse: d}}}",
		"sinks: {a: {influxdb: {url: 'http://h/?u=me&p=hunter2', databse: d}}}",
		"sinks: {a: {influxdb: {url: 'http://h', tokn: hunter2}}}",
		"sinks: {a: {influxdb: {url: 'http://h', auth: hunter2}}}",
		"sinks: {a: {influxdb: {url: 'http://h', headers: {Authorization: Token hunter2}}}}",
		"http: {token: a,hunter2}",
		"http: {token:hunter2}",
		"http: {token hunter2}",
		"http: {token: [hunter2]}",
		"http: {token: {hunter2: 1, hunter2: 2}}",
		"http: {token: '${UNSET:-hunter2}', x: 1}",
		"http: {token: '${SECRET}hunter2', x: 1}",
		"http: {token: '${SECRET}', listen: '${SECRET}'}",
		"http: {token: a, token: hunter2}",
		"http: {token: 'hunter2}",
		"http: {token_file: x, token: hunter2}",
		"http:\n  token:hunter2",
		"http:\n  token = hunter2\n  listen: off",
		"http:\n  token: *hunter2",
		"http:\n  token: !hunter2",
		"http:\n  token: @hunter2",
		"http:\n  token: a\n    hunter2: b",
		"http:\n\ttoken: hunter2",
		"http:\n  tokn: x # was hunter2",
		"tags: {a: &s hunter2, a: b}\nhttp: {token: *s}",
		"brokers: {a: {listen: nowhere, users: {me: hunter2}}}",
		"brokers:\n  a:\n    listen: ':1'\n    users:\n      me: hunter2\n      me: hunter2",
		"brokers:\n  a:\n    listen: ':1'\n    users:\n      me: hunter2\n     you: hunter2",
		"brokers:\n  a:\n    listen: ':1'\n    users:\n    - me: hunter2\n      me: hunter2",
		"brokers:\n  a:\n    listen: ':1'\n    user:\n      me: hunter2\n      me: hunter2",
		"brokers: {a: {url: 'htp://me:hunter2@h'}}",
		"brokers: {a: {url: 'me:hunter2@h:1883'}}",
		"brokers: {a: {url: 'tcp://me:a b hunter2@h'}}",
		"brokers: {a: {url: 'ssl://h', tls: {key: '-----BEGIN hunter2'}}}",
		"brokers: {a: {url: 'tcp://h', qos: '${SECRET}'}}",
	} {
		if _, err := Parse("edged.yaml", []byte(minimal+text+"\n")); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngave %v", text, err)
		}
	}
}

func TestDefaults(t *testing.T) {
	folder := t.TempDir()
	c := parse(t, filepath.Join(folder, "edged.yaml"), minimal)
	got := fmt.Sprintln(c.DataDir, c.Zone, c.Limits, c.CommitInterval, c.HTTP.Listen, c.Log, c.Brokers[0].Listen, c.Plan.Inputs[0].Broker, c.Sinks[0].Target, c.Warnings)
	limits := Limits{64 << 20, store.DefaultDisk, ingest.Limits{Bytes: 1 << 20, Depth: 32, Values: 10_000}}
	want := fmt.Sprintln(filepath.Join(folder, "edged-data"), time.UTC, limits, time.Second, "127.0.0.1:8470", Log{"text", slog.LevelInfo}, "127.0.0.1:1883", "local", "standard output", []string{})
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if dir := parse(t, "/etc/edged/edged.yaml", minimal).DataDir; dir != "/var/lib/edged" {
		t.Errorf("the service's store is %s", dir)
	}
}

func TestTopLevelKeys(t *testing.T) {
	c := parse(t, "/a/edged.yaml", minimal+`
data_dir: state
timezone: Europe/Berlin
tags: {gateway: "${EDGED_TEST_UNSET:-gw-17}"}
limits: {memory: 32MiB, disk: 100MiB, message_size: 2KiB, message_depth: 4, message_values: 5}
commit_interval: 1m
http: {listen: ":80", token: t}
log: {format: json, level: debug}
`)
	got := fmt.Sprintln(c.DataDir, c.Zone, c.Plan.Tags, c.Limits, c.CommitInterval, c.HTTP.Listen, string(c.HTTP.Token), c.Log)
	if want := "/a/state Europe/Berlin gateway=gw-17 {33554432 104857600 {2048 4 5}} 1m0s :80 t {json DEBUG}\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	for _, off := range []string{"http: off", "http: {listen: off}", "http: false"} {
		if listen := parse(t, "edged.yaml", minimal+off).HTTP.Listen; listen != "" {
			t.Errorf("%s listens on %s", off, listen)
		}
	}
}

func TestFind(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "edged.yaml", minimal)
	for _, c := range [][3]string{{"flag.yaml", "variable.yaml", "flag.yaml"}, {"", "variable.yaml", "variable.yaml"}, {"", "", "edged.yaml"}} {
		t.Setenv("EDGED_CONFIG", c[1])
		if got, err := Find(c[0]); got != c[2] || err != nil {
			t.Errorf("%q: got %s, %v", c, got, err)
		}
	}
}

func TestUnusedPartsMayLackSecrets(t *testing.T) {
	text := []byte(minimal + `
brokers: {a: {url: "ssl://h", tls: {cert: none.pem, key: none.key}}}
sinks: {b: {influxdb: {url: "http://h", org: o, bucket: b, token: "${EDGED_TEST_UNSET}"}}}
http: {listen: ":80", token_file: none}
`)
	if c, err := Parse("edged.yaml", text, Brokers, Sinks, Web); err != nil || c.Sinks[0].Name != "b" {
		t.Fatal(err)
	}
	if _, err := Parse("edged.yaml", text, Brokers, Web); err == nil {
		t.Error("a sink that is used was forgiven")
	}
	if _, err := Parse("edged.yaml", []byte(minimal+"sinks: {b: {flie: {path: x}}}"), Sinks); err == nil {
		t.Error("a misspelt key was forgiven")
	}
}

func TestFrozenStandsAlone(t *testing.T) {
	folder := t.TempDir()
	path, table := filepath.Join(folder, "edged.yaml"), filepath.Join(folder, "rooms.csv")
	write(t, table, "device,room\nd1,kitchen\n")
	t.Setenv("SITE", "${literal}")
	const text = `
tags: {site: "${SITE}"}
brokers: {a: {url: "tcp://h", username: me, password: hunter2}, b: {url: "tcp://i"}}
inputs: {sensors: {broker: b, topic: s/+device, lookup: {file: rooms.csv, on: device}}}
pipelines: {days: {from: sensors, to: out, window: {tumbling: {size: 1d}}}}
sinks: {out: {file: {path: x}}}
`
	frozen := parse(t, path, text).Frozen
	if bytes.Contains(frozen, []byte("hunter2")) {
		t.Error("it holds a secret")
	}
	if moved := "# a comment\nhttp: off\n" + strings.ReplaceAll(text, "hunter2", "other"); !bytes.Equal(frozen, parse(t, path, moved).Frozen) {
		t.Error("it depends on what the plan does not")
	}
	write(t, table, "device,room\nd1,hall\n")
	if bytes.Equal(frozen, parse(t, path, text).Frozen) {
		t.Error("it misses a change of the lookup file")
	}

	t.Setenv("SITE", "other")
	if err := os.Remove(table); err != nil {
		t.Fatal(err)
	}
	plan, err := Thaw(frozen)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintln(plan.Tags, plan.Inputs[0].Broker, plan.Pipelines[0].To); got != "site=${literal} b [out]\n" {
		t.Error(got)
	}
	for _, damaged := range []string{"", "{}", string(frozen[:len(frozen)/2]), `{"tree":{"form":4,"keys":[{}]}}`} {
		if _, err := Thaw([]byte(damaged)); err == nil {
			t.Errorf("%q thawed", damaged)
		}
	}
}

func TestWarnings(t *testing.T) {
	c := parse(t, "edged.yaml", `
inputs: {sensors: {topic: sensors/+device}, spare: {topic: x}, old: {format: json}}
pipelines: {all: {from: [sensors, old], to: back}, lost: {from: sensors, to: []}}
sinks: {back: {mqtt: {broker: local, topic: "sensors/{device}"}}, idle: {file: {path: x}}}
`)
	wanted := []string{"sensors will skip everything on sensors/+", "reads the input spare", "lost go nowhere", "sends to the sink idle", "old has no topic"}
	for _, want := range wanted {
		if len(c.Warnings) != len(wanted) || !strings.Contains(strings.Join(c.Warnings, "\n"), want) {
			t.Errorf("%q lacks %q", c.Warnings, want)
		}
	}
}

func TestAMisspeltTagInATemplateIsWarnedOf(t *testing.T) {
	c := parse(t, "edged.yaml", `
tags: {gateway: g}
inputs: {sensors: {topic: sensors/+site/+device}}
pipelines: {sites: {from: sensors, by: [site]}, all: {from: sensors, to: up}}
sinks:
  up: {mqtt: {broker: local, topic: "agg/{gateway}/{pipeline}/{device}/{level}/{stie}"}}
  copy: {file: {path: x, format: line, measurement: "{site}{device}"}}
`)
	if len(c.Warnings) != 2 || !strings.Contains(c.Warnings[0], "up has the tag stie") || !strings.Contains(c.Warnings[1], "copy has the tag device") {
		t.Errorf("%q", c.Warnings)
	}
}

func TestAnInputForFilesNeedsNoBroker(t *testing.T) {
	c := parse(t, "edged.yaml", `
brokers: {a: {url: "tcp://a"}, b: {url: "tcp://b"}}
inputs: {old: {format: csv}}
pipelines: {all: {from: old}}
`)
	if _, err := Thaw(c.Frozen); err != nil || c.Plan.Inputs[0].Broker != "" {
		t.Errorf("%v; the broker is %q", err, c.Plan.Inputs[0].Broker)
	}
}
