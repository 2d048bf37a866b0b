package stream_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/stream"
)

func TestDifferentTagsAreDifferentKeys(t *testing.T) {
	long := strings.Repeat("x", 300)
	tag := func(name, value string) stream.Tag { return stream.Tag{Name: name, Value: value} }
	seen := map[stream.Tags]bool{}
	for _, tags := range [][]stream.Tag{{tag("a", "b,c=d")}, {tag("a", "b"), tag("c", "d")}, {tag("ab", "c")}, {tag("a", "bc")}, {tag("a", long), tag("b", "\x00")}} {
		key := stream.NewTags(tags...)
		for _, tag := range tags {
			if got := key.Get(tag.Name); got != tag.Value || seen[key] {
				t.Errorf("%v: %s is %q", tags, tag.Name, got)
			}
		}
		seen[key] = true
	}
}

func TestTagsAreSortedAndTheLaterWinsHoweverManyTheyAre(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 40 {
		var list []stream.Tag
		last := map[string]string{}
		for i := range n {
			tag := stream.Tag{Name: fmt.Sprint(random.IntN(n)), Value: fmt.Sprint(i)}
			list, last[tag.Name] = append(list, tag), tag.Value
		}
		var want []string
		for _, name := range slices.Sorted(maps.Keys(last)) {
			want = append(want, name+"="+last[name])
		}
		if got := stream.NewTags(list...).String(); got != strings.Join(want, " ") {
			t.Errorf("%v gave %s", list, got)
		}
	}
}

func TestTimeSaturates(t *testing.T) {
	if (stream.Never-1).Add(time.Hour) != stream.Never || (stream.Dawn+1).Add(-time.Hour) != stream.Dawn || stream.Dawn.Add(time.Hour) != stream.Dawn {
		t.Error("Add wrapped around, or moved Dawn")
	}
	if stream.Never.Sub(-1) != math.MaxInt64 || stream.Dawn.Sub(1) != math.MinInt64 {
		t.Error("Sub wrapped around")
	}
}
