package config

import (
	"cmp"
	"fmt"
	"regexp"

	"edged/internal/settings"
	"edged/stream"
)

var httpLines = regexp.MustCompile(`(?m)^http:.*(\n+[ \t#].*)*`)

// FindHTTP returns where the daemon of the configuration that Find gives would answer. It reads only
// the key http, since a daemon whose file has gone bad still runs, and that is just when it is asked how it is.
func FindHTTP(flag string) (HTTP, error) {
	h := HTTP{Listen: defaultListen}
	path, _ := Find(flag)
	if path == "" {
		return h, nil
	}
	text, err := settings.ReadFile(path)
	if err != nil && path != SystemPath() { // which only the service's user may be able to read
		return h, fmt.Errorf("cannot read the configuration: %w", err)
	}
	doc := settings.Parse(path, text)
	if doc.Root().Shape() == stream.Absent { // not YAML, but the lines of http may be
		doc = settings.Parse(path, httpLines.Find(text))
	}
	doc.Read(func(root stream.Setting) {
		if http := root.Key("http"); http.Shape() == stream.Word {
			h.Listen = cmp.Or(http.Text(), defaultListen)
		} else {
			h = HTTP{Listen: cmp.Or(http.Key("listen").Text(), defaultListen), Token: http.Secret("token")}
		}
	})
	if isOff(h.Listen) {
		return HTTP{}, nil
	}
	return h, nil
}
