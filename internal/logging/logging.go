// Package logging makes the daemon's logger: log/slog as text or JSON, with
// repeats folded so that an outage does not fill the card.
//
// Records are repeats if they have the same level, message and subject: the
// attributes broker, sink, input and pipeline. So keep the message constant,
// and put what varies, such as the error, in other attributes.
package logging

import (
	"io"
	"log/slog"
	"time"
)

// New returns a logger that writes records at or above level to w.
// The format is "json" or else text. A *slog.LevelVar lets a reload change the level.
func New(w io.Writer, format string, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: clip}
	if format == "json" {
		return slog.New(newFoldingHandler(slog.NewJSONHandler(w, options), time.Now))
	}
	return slog.New(newFoldingHandler(slog.NewTextHandler(w, options), time.Now))
}

// maxValue bounds one attribute, which may quote a payload or a server's answer.
const maxValue = 2048

func clip(_ []string, a slog.Attr) slog.Attr {
	if kind := a.Value.Kind(); kind != slog.KindString && kind != slog.KindAny {
		return a
	}
	if text := a.Value.String(); len(text) > maxValue {
		return slog.String(a.Key, text[:maxValue]+"…")
	}
	return a
}
