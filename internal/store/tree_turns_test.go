package store

import (
	"bytes"
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// This fails if a new version of Badger words its log otherwise.
func TestCompactionsAskForTheirTurn(t *testing.T) {
	s, random := open(t, tempDir(t), small), seeded(1)
	for i := range 3000 {
		check(t, s.Put(fmt.Append(nil, i), noise(random, 500)))
	}
	check(t, s.Checkpoint(0))
	check(t, s.tree.flatten())
	s.tree.turns.mu.Lock()
	defer s.tree.turns.mu.Unlock()
	if s.tree.turns.given.IsZero() {
		t.Error("no compaction has taken a turn")
	}
}

func TestATurnLastsUntilItsTableIsWholeOrOverdue(t *testing.T) {
	f := &folder{dir: t.TempDir()}
	check(t, os.Mkdir(f.path(treeDir), 0o700))
	synctest.Test(t, func(t *testing.T) {
		var u turns
		took := func() time.Duration {
			began := time.Now()
			u.take(f)
			return time.Since(began)
		}
		first := took()
		check(t, os.WriteFile(f.path(tableFile(1)), make([]byte, 100), 0o600))
		time.AfterFunc(longestTurn/4, func() { check(t, os.WriteFile(f.path(tableFile(1)), bytes.Repeat([]byte{1}, 100), 0o600)) })
		if second, third := took(), took(); first != 0 || second < longestTurn/4 || second > longestTurn/2 || third != longestTurn {
			t.Errorf("the turns came after %v, %v and %v", first, second, third)
		}
	})
}
