package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// withFile calls read with the named file, or for - with standard input.
func withFile(a *app, name string, read func(name string, r io.Reader) error) error {
	if name == "-" {
		// Through a pipe of our own, a read that waits for input still ends on a signal.
		r, w := io.Pipe()
		defer r.Close()
		defer context.AfterFunc(a.ctx, func() { w.CloseWithError(errors.New("interrupted")) })()
		go func() {
			_, err := io.Copy(w, a.stdin)
			w.CloseWithError(err)
		}()
		return read("standard input", r)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(name, file)
}

// writeFile writes the named file, or for - standard output. ifExists is os.O_EXCL or os.O_TRUNC.
func writeFile(a *app, name string, text []byte, ifExists int, mode fs.FileMode) error {
	if name == "-" {
		_, err := a.stdout.Write(text)
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|ifExists, mode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; remove it, or choose another name", name)
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
