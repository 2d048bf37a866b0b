package settings

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"edged/internal/charset"
	"edged/stream"
)

var errTooLarge = errors.New("it is larger than 16 MiB")

// ReadFile is os.ReadFile with a bound on the size.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, &os.PathError{Op: "read", Path: path, Err: errTooLarge}
	}
	return content, err
}

// decodeText turns a file as an editor saved it into UTF-8 with plain line ends.
func decodeText(b []byte) string {
	text := strings.TrimRight(string(charset.Decode(b, new([]byte))), "\x00\x1a")
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
}

// fileName returns the name of a file as it is written.
func (p *place) fileName() (string, bool) {
	name, ok := p.scalar()
	switch {
	case !ok:
	case strings.TrimSpace(name) == "":
		p.must("the name of a file or folder", "give one, or remove the key")
	case strings.HasPrefix(name, "~/"):
		p.refuse("only a shell expands ~", "write ${HOME} instead")
	case strings.Contains(name, "-----BEGIN"):
		p.node.secret = true
		p.must("the name of a file, not its contents", "save this text in a file, and name that")
	default:
		return name, true
	}
	return "", false
}

func (p *place) Path() string {
	name, ok := p.fileName()
	if !ok || name == "-" {
		return name
	}
	return p.doc.resolve(name)
}

func (p *place) File() []byte {
	name, ok := p.fileName()
	if !ok {
		return nil
	}
	content, err := p.doc.readFile(name)
	if err != nil {
		if inner := (*fs.PathError)(nil); errors.As(err, &inner) {
			err = inner.Err
		}
		fix := "correct the name; a relative one starts at the folder of the configuration file"
		if errors.Is(err, fs.ErrPermission) {
			fix = "let the user that runs edged read it"
		}
		p.lack(fmt.Sprintf("cannot read %s: %v", p.doc.resolve(name), err), fix)
		return nil
	}
	p.file, p.spelling = name, fmt.Sprintf("%s %x", name, sha256.Sum256(content))
	return content
}

func (p *place) Secret(name string) stream.Secret {
	inline, file := p.entry(name), p.entry(name+"_file")
	switch {
	case inline.absent():
		text := decodeText(file.File())
		if !file.absent() && strings.TrimSpace(text) == "" {
			file.lack("this file is empty", "put the secret in it, or remove "+file.name)
		}
		return stream.Secret(blankLinesAtEnd.ReplaceAllString(text, ""))
	case !file.absent():
		file.Fail(fmt.Sprintf("%s and %s are both given", inline.name, file.name), "keep one")
	}
	inline.node.secret = true
	return stream.Secret(inline.Text())
}

func (d *Document) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	joined := filepath.Join(filepath.Dir(d.name), name)
	if absolute, err := filepath.Abs(joined); err == nil {
		return absolute
	}
	return joined
}

// maxFileBytes bounds a lookup table, certificate or secret.
const maxFileBytes = 16 << 20

func (d *Document) readFile(name string) ([]byte, error) {
	if content, ok := d.files[name]; ok {
		return content, nil
	}
	if d.thawed {
		return nil, os.ErrNotExist
	}
	content, err := ReadFile(d.resolve(name))
	if err == nil {
		d.files[name] = content
	}
	return content, err
}
