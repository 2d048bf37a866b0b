package config

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"edged/internal/settings"
	"edged/internal/transport"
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

func readHTTP(s stream.Setting) HTTP {
	if s.Shape() == stream.Word || s.Shape() == stream.Numeric {
		if !isOff(s.Text()) {
			s.Fail("http is off, or a map with listen and token", "write http: {listen: "+defaultListen+"}")
		}
		return HTTP{}
	}
	h, listen := HTTP{Listen: defaultListen, Token: s.Secret("token")}, s.Key("listen")
	if given(listen) {
		h.Listen = listen.Text()
	}
	if isOff(h.Listen) {
		return HTTP{}
	}
	if host, ok := transport.ListenHost(h.Listen); !ok {
		listen.Fail("this is not an address with a port", "write "+defaultListen+", or off")
	} else if h.Token == "" && !transport.IsLoopback(host) {
		// Recorded on the absent key, so that it is dropped if the token is there but unreadable.
		s.Key("token").Fail("beyond loopback, http needs a token", `add token: "${EDGED_TOKEN}", or listen on `+defaultListen)
	}
	return h
}

func isOff(word string) bool {
	return strings.EqualFold(word, "off") || strings.EqualFold(word, "false")
}
