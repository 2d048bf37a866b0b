package sinks

import (
	"strings"
	"testing"
	"time"

	"edged/test/rig"
)

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"flush: 1s": "no destination",
		"{file: {path: a}, mqtt: {broker: local, topic: a}}":                    "sink of its own",
		"file: {path: a, measurement: m}":                                       "format: line",
		"file: {path: a, keep: 3}":                                              "add rotate",
		`file: {path: "-", rotate: 1MiB}`:                                       "cannot be rotated",
		"file: {path: a, max_age: 1s}":                                          "longer than flush",
		"mqtt: {topic: a}":                                                      "url",
		"mqtt: {broker: locl, topic: a}":                                        "local",
		"mqtt: {broker: local, url: tcp://h, topic: a}":                         "remove broker",
		"mqtt: {broker: local, topic: a/+}":                                     "cannot hold +",
		`mqtt: {broker: local, topic: "a/{site"}`:                               "braces",
		"mqtt: {broker: local, topic: {device}}":                                "in quotes",
		"influxdb: {url: h:8086, database: d}":                                  "http or https",
		"influxdb: {url: http://h}":                                             "database",
		`influxdb: {url: "http://h/write?p=s3cret", database: d}`:               "only the server",
		"influxdb: {url: http://h, org: o, bucket: b}":                          "token",
		"influxdb: {url: http://h, database: d, bucket: b, org: o, token: t}":   "another version",
		"influxdb: {url: http://h, database: d, password: s3cret}":              "add username",
		`influxdb: {url: http://h, version: 3, database: d, token: "s3cret\n"}`: "line break",
		`influxdb: {url: http://h, database: d, measurement: "#m"}`:             "start it with a letter",
	} {
		_, err := parse(text)
		wantError(t, err, want)
	}
}

func TestDeliveryKeysStandInsideOrBeside(t *testing.T) {
	const keys = "flush: 1m, revisions: false, max_age: 7d"
	for _, format := range []string{"file: {path: a, %s}", "{file: {path: a}, %s}"} {
		if s := read(t, format, keys); s.Flush != time.Minute || s.Revisions || s.MaxAge != 7*24*time.Hour {
			t.Errorf("got %+v", s)
		}
	}
	if s := read(t, "file: {path: a}"); s.Flush != time.Second || !s.Revisions || s.MaxAge != 0 {
		t.Errorf("the defaults are %+v", s)
	}
}

func TestSecretsChangeTheDigestAndNeverShow(t *testing.T) {
	dir := t.TempDir()
	with := func(token string) *Spec {
		return read(t, "influxdb: {url: http://h, org: o, bucket: b, token_file: %q}", rig.WriteFile(t, dir, "token", token))
	}
	if first := with("one"); !first.Equal(with("one")) || first.Equal(with("two")) {
		t.Error("the digest does not follow the token's file")
	}
	for _, text := range []string{`influxdb: {url: "http://ann:s3cret@h", database: d}`, `mqtt: {url: "wss://ann:s3cret@h/mqtt?key=s3cret", topic: a}`} {
		if shown := read(t, "%s", text).String(); strings.Contains(shown, "s3cret") || !strings.Contains(shown, "://h") {
			t.Errorf("got %s", shown)
		}
	}
}

func TestAnotherCertificateIsAnotherSink(t *testing.T) {
	dir := t.TempDir()
	for _, format := range []string{"influxdb: {url: https://h, database: d, tls: {ca: %q}}", "mqtt: {url: ssl://h, topic: a, tls: {ca: %q}}"} {
		ca := contents(t, rig.NewCertificates(t).CA)
		with := func(pem string) *Spec { return read(t, format, rig.WriteFile(t, dir, "ca", pem)) }
		if first := with(ca); !first.Equal(with(ca)) || first.Equal(with(ca+ca)) {
			t.Errorf("%s does not follow its file", format)
		}
	}
}
