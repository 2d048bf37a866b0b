package sinks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/encode"
	"edged/stream"
	"edged/test/rig"
)

func contents(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func lines(batch []stream.Result) string {
	var text []byte
	for i := range batch {
		text = encode.AppendLine(text, &batch[i])
	}
	return string(text)
}

func TestTornLineIsRepaired(t *testing.T) {
	batch := results(3)
	for _, whole := range []string{"", lines(batch[:1])} {
		for _, torn := range []string{"", "p,device=d00", "p v=1 17734", `{"pipe`, `{"pipeline":"p","ta` + "\x00", strings.Repeat("\x00", 10_000)} {
			path := rig.WriteFile(t, t.TempDir(), "out", whole+torn)
			deliver(t, open(t, "file: {path: %q, format: line}", path), batch[1:]...)
			if got := contents(t, path); got != whole+lines(batch[1:]) {
				t.Errorf("got %q", got)
			}
		}
	}
}

func TestWholeLineWithoutItsNewlineIsKept(t *testing.T) {
	r := result("d", 1)
	for _, text := range []string{string(encode.AppendJSON(nil, &r)), string(encode.AppendLine(nil, &r)), `[{"note": "mine"}]` + "\n"} {
		path := rig.WriteFile(t, t.TempDir(), "out", strings.TrimSuffix(text, "\n"))
		if deliver(t, open(t, "file: {path: %q}", path), r); contents(t, path) != text+string(encode.AppendJSON(nil, &r)) {
			t.Errorf("got %q", contents(t, path))
		}
	}
}

func TestRotationKeepsTheNewestWholeLines(t *testing.T) {
	path, batch := filepath.Join(t.TempDir(), "new", "out"), results(200)
	sink := open(t, "file: {path: %q, format: line, rotate: 1KiB, keep: 2}", path)
	deliver(t, sink, batch[:150]...)
	deliver(t, sink, batch[150:]...)
	files, err := filepath.Glob(path + "*")
	if check(t, err); len(files) != 3 {
		t.Fatalf("the files are %q", files)
	}
	kept := ""
	for _, file := range files {
		text := contents(t, file)
		if kept = text + kept; len(text) > 1024 || !strings.HasPrefix(text, "p,") {
			t.Errorf("%s holds %q", file, text)
		}
	}
	if len(kept) < 1900 || !strings.HasSuffix(lines(batch), kept) {
		t.Errorf("kept %q", kept)
	}
	long := result(strings.Repeat("x", 2000), 1)
	if deliver(t, sink, long); contents(t, path) != lines([]stream.Result{long}) {
		t.Error("a long line does not have a file to itself")
	}
}

func TestFileThatCannotBeWrittenKeepsTheData(t *testing.T) {
	dir := t.TempDir()
	obstacle := rig.WriteFile(t, dir, "folder", "")
	spec := read(t, "file: {path: %q, format: line}", filepath.Join(obstacle, "out"))
	sink := spec.Open(Env{})
	_, err := sink.Write(t.Context(), results(2))
	wantError(t, err, "not a directory")
	wantError(t, spec.Probe(t.Context()), "not a directory")

	check(t, os.Remove(obstacle))
	check(t, spec.Probe(t.Context()))
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("the probe left %v", left)
	}
	if deliver(t, sink, results(2)...); contents(t, spec.Target) != lines(results(2)) {
		t.Error("the retry was not written")
	}
}

func TestStandardOutput(t *testing.T) {
	r := result("d", 1)
	for _, spec := range []*Spec{Stdout(), read(t, `file: {path: "-"}`)} {
		var out strings.Builder
		if deliver(t, spec.Open(Env{Stdout: &out}), r); out.String() != string(encode.AppendJSON(nil, &r)) {
			t.Errorf("printed %q", &out)
		}
	}
}

func TestSomebodysOwnLastLineIsKeptBeforeJSON(t *testing.T) {
	r, path := result("d", 1), rig.WriteFile(t, t.TempDir(), "out", "# results of hall 3")
	if deliver(t, open(t, "file: {path: %q}", path), r); contents(t, path) != "# results of hall 3\n"+string(encode.AppendJSON(nil, &r)) {
		t.Errorf("got %q", contents(t, path))
	}
}
