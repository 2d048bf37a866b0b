package mqtt

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/test/rig"
)

func TestMistakes(t *testing.T) {
	notPEM := rig.WriteFile(t, t.TempDir(), "ca", "hello")
	for text, want := range map[string]string{
		"qos: 1":                                 "url",
		"url: localhost:1883":                    "scheme and a host",
		"url: http://ann:s3cret@host":            "http is not a scheme",
		"url: tcp://ann:s3cret@host:99999":       "port",
		"{url: tcp://h, password: s3cret}":       "add username",
		"{url: tcp://h, keepalive: 10ms}":        "from 1s",
		"{url: tcp://h, tls: {server_name: h}}":  "ssl://",
		"{url: tcp://h, anonymous: true}":        "only the built-in broker",
		"{url: ssl://h, tls: {ca: FILE}}":        "no PEM certificate",
		"{url: ssl://h, tls: {cert: FILE}}":      "go together",
		`{listen: ":1883", users: {ann: {}}}`:    "no password",
		"listen: 1883":                           "address with a port",
		"listen: 0.0.0.0:1883":                   "anonymous: true",
		`listen: ":1883"`:                        "anonymous: true",
		"{listen: 127.0.0.1:1883, url: tcp://h}": "remove listen",
		`{listen: ":1883", users: {ann: ""}}`:    "no password",
	} {
		_, err := parseSettings(strings.ReplaceAll(text, "FILE", fmt.Sprintf("%q", notPEM)))
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("the password shows: %v", err)
		}
	}
}

func TestEqualNoticesSecretsAndSameNoticesAliases(t *testing.T) {
	dir := t.TempDir()
	with := func(password string) *Broker {
		return broker(t, "{url: tcp://localhost, username: ann, password_file: %q}", rig.WriteFile(t, dir, "password", password))
	}
	if first := with("one"); !first.Equal(with("one")) || first.Equal(with("two")) {
		t.Error("Equal does not follow the password's file")
	}
	for other, want := range map[string]bool{
		"url: mqtt://127.0.0.1:1883": true, "{listen: 0.0.0.0:1883, anonymous: true}": true, "url: tcp://localhost:1884": false, "url: tcp://elsewhere": false,
	} {
		if with("one").Same(broker(t, "%s", other)) != want {
			t.Errorf("Same(%s) is not %t", other, want)
		}
	}
}

func TestIdentity(t *testing.T) {
	root := t.TempDir()
	id := func(name string, hardware ...string) string {
		loaded, err := loadIdentity(filepath.Join(root, name), hardware)
		check(t, err)
		if loaded.ClientID("broker/a") == loaded.ClientID("sink/a") {
			t.Error("two connections share an id")
		}
		return loaded.ClientID("broker/a")
	}
	first := id("a", "eth", "wifi")
	expect := func(what string, same bool, got string) {
		t.Helper()
		if (got == first) != same || len(got) != 23 {
			t.Errorf("%s: %s became %s", what, first, got)
		}
	}
	expect("a restart", true, id("a", "eth", "wifi"))
	expect("a new modem", true, id("a", "wifi", "modem"))
	expect("a boot before the interfaces are up", true, id("a"))
	expect("another folder", false, id("b", "eth"))
	check(t, os.CopyFS(filepath.Join(root, "copy"), os.DirFS(filepath.Join(root, "a"))))
	expect("a copied folder", false, id("copy", "eth"))
	check(t, os.Rename(filepath.Join(root, "a"), filepath.Join(root, "moved")))
	expect("a moved folder", true, id("moved", "eth"))
	expect("the image on another machine", false, id("moved", "other"))
	rig.WriteFile(t, filepath.Join(root, "moved"), identityFile, "\x00\x00")
	expect("a damaged file", false, id("moved", "other"))
}

func TestFewest(t *testing.T) {
	for filters, want := range map[string]string{
		"a/b a/+ a/b":     "a/+",
		"a a/# a/+/c":     "a/#",
		"a/+/c a/b/+":     "a/+/c a/b/+",
		"# $SYS/# +/x":    "# $SYS/#",
		"a/+ a a/b/c a/#": "a/#",
		"a/+ a a/b/c":     "a a/+ a/b/c",
	} {
		if got := fewest(strings.Fields(filters)); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q", filters, got)
		}
	}
}

// An endless reader repeats its text.
type endless struct{ *bytes.Reader }

func (e endless) Read(p []byte) (int, error) {
	if e.Len() == 0 {
		_, _ = e.Seek(0, io.SeekStart)
	}
	return e.Reader.Read(p)
}

// intake returns a function that reads and numbers one message.
func intake(t testing.TB) func() {
	message := Publication{Topic: "site/s3/dev/d13", Payload: []byte(`{"ts":1773480413000,"temp":21.43,"hum":48.2,"volt":3.301}`)}
	conn := scriptedConn{script: endless{bytes.NewReader(bytes.Repeat(appendPublication(nil, message, 0, false), 100))}}
	from, p, g := newPacketReader(conn, 32<<10), publicationReader{maxPayload: 1000}, acknowledger{}
	return func() {
		h, err := from.header()
		if err != nil || p.read(from, h) != nil || p.Topic != message.Topic {
			t.Fatal("misread")
		}
		g.enter(&p.Delivery, nil)
	}
}

func TestIntakeAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(1000, intake(t)); n != 0 {
		t.Errorf("%v allocations for each message", n)
	}
}

func BenchmarkIntake(b *testing.B) {
	b.ReportAllocs()
	for next := intake(b); b.Loop(); {
		next()
	}
}
