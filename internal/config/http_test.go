package config

import (
	"path/filepath"
	"testing"
)

func TestTheDaemonIsFoundWhateverElseIsWrongWithItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "edged.yaml")
	for text, want := range map[string]HTTP{
		minimal:               {Listen: defaultListen},
		"http: off":           {},
		"http: {listen: off}": {},
		"typo: 1\nhttp: {listen: 'localhost:1', token: abc}":              {Listen: "localhost:1", Token: "abc"},
		"inputs: {\nhttp:\n  listen: localhost:2\n  token: abc\nsinks: [": {Listen: "localhost:2", Token: "abc"},
	} {
		write(t, path, text)
		if got, err := FindHTTP(path); err != nil || got != want {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	if _, err := FindHTTP(path + ".gone"); err == nil {
		t.Error("a file that is not there was passed over")
	}
}
