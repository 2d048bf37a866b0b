package ingest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"edged/internal/charset"
	"edged/internal/document"
)

// unpack unzips a payload, and for a format of text makes it UTF-8 without its padding.
func (d *decoder) unpack(payload []byte) (string, error) {
	if len(payload) > d.limits.Bytes {
		return "", errSize
	}
	if charset.Gzipped(payload) {
		if err := d.unzipper.Reset(bytes.NewReader(payload)); err != nil {
			return "", fmt.Errorf("the payload starts as gzip but does not unzip: %w", err)
		}
		var err error
		if payload, err = d.inflate(&d.unzipper); err != nil {
			return "", err
		}
	}
	if _, raw := d.format.(binaryFormat); raw {
		return document.View(payload), nil
	}
	return d.text(payload), nil
}

// inflate reads a decompressor up to the size limit and no further.
func (d *decoder) inflate(r io.Reader) ([]byte, error) {
	out := bytes.NewBuffer(d.unzipped[:0])
	_, err := out.ReadFrom(io.LimitReader(r, int64(d.limits.Bytes)+1))
	d.unzipped = out.Bytes()
	switch {
	case out.Len() > d.limits.Bytes:
		return nil, fmt.Errorf("once unzipped, %w", errSize)
	case err != nil && (!errors.Is(err, gzip.ErrHeader) || out.Len() == 0): // padding may follow a whole stream
		return nil, fmt.Errorf("the payload starts as gzip but does not unzip: %w", err)
	}
	return d.unzipped, nil
}

func (d *decoder) text(payload []byte) string {
	text := document.View(charset.Decode(payload, &d.recut))
	if text != "" && text[len(text)-1] <= ' ' {
		text = strings.TrimRight(text, padding)
	}
	return text
}
