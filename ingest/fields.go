package ingest

import (
	"slices"
	"strconv"

	"edged/stream"
)

// fewFields is how many fields are quicker to search one by one than through a map.
const fewFields = 24

// A fieldSet is a list of fields that finds a name in constant time, however many it holds.
type fieldSet struct {
	list  stream.Fields
	index map[string]int // of the first len(index) fields
}

func (f *fieldSet) reset() {
	f.list = f.list[:0]
	f.forget()
}

func (f *fieldSet) forget() {
	const large = 1024 // clearing a map takes as long as it has ever been large
	if len(f.index) > large {
		f.index = nil
	} else if len(f.index) > 0 {
		clear(f.index)
	}
}

// find returns the position of the named field, or -1.
func (f *fieldSet) find(name string) int {
	if len(f.list) <= fewFields {
		for i := range f.list {
			if f.list[i].Name == name {
				return i
			}
		}
		return -1
	}
	if f.index == nil {
		f.index = map[string]int{}
	}
	for i := len(f.index); i < len(f.list); i++ {
		f.index[f.list[i].Name] = i
	}
	if i, ok := f.index[name]; ok {
		return i
	}
	return -1
}

func (f *fieldSet) freeName(name string) string {
	free := name + "_2"
	for n := len(f.list); f.find(free) >= 0; n++ {
		free = name + "_" + strconv.Itoa(n)
	}
	return free
}

// set adds or replaces a field. No value removes it.
func (f *fieldSet) set(name string, value stream.Value) {
	switch at := f.find(name); {
	case at >= 0 && value.Kind == stream.None:
		f.list = slices.Delete(f.list, at, at+1)
		f.forget()
	case at >= 0:
		f.list[at].Value = value
	case value.Kind != stream.None:
		f.list = append(f.list, stream.Field{Name: name, Value: value})
	}
}
