package devstack

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// keptFile holds what a stand-in that lives in memory keeps, in gob's encoding. The number is the format's version.
const keptFile = "kept-1.gob"

func load(data string, into any) error {
	if data == "" {
		return nil
	}
	text, err := os.ReadFile(filepath.Join(data, keptFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(text)).Decode(into)
	}
	if err != nil {
		return fmt.Errorf("read what was kept in %s: %w", data, err)
	}
	return nil
}

// keepSaving saves each second, so that a kill loses no more than that. last ends it with one more save.
func keepSaving[T any](data string, value func() T) (last func() error) {
	if data == "" {
		return func() error { return nil }
	}
	var saved []byte
	save := func() error {
		var text bytes.Buffer
		if err := gob.NewEncoder(&text).Encode(value()); err != nil || bytes.Equal(text.Bytes(), saved) {
			return err
		}
		path := filepath.Join(data, keptFile)
		err := os.WriteFile(path+".new", text.Bytes(), 0o600)
		if err == nil {
			err = os.Rename(path+".new", path)
		}
		if err == nil {
			saved = text.Bytes()
		}
		return err
	}
	done := make(chan struct{})
	var saver sync.WaitGroup
	saver.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
				_ = save() // the last one reports a failure that lasts
			}
		}
	})
	return func() error {
		close(done)
		saver.Wait()
		return save()
	}
}
