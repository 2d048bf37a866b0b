package engine

// births are what inputs remember at length, such as Sparkplug births. The state keeps two
// generations, each up to an eighth of the room for history, and what is recalled moves to the newer.
type births struct {
	generation, bytes uint64
}

func birthPrefix(generation uint64) []byte {
	return appendOrdered([]byte{keyBirths}, int64(generation))
}

func (in *input) birthKey(generation uint64, key string) []byte {
	return appendName(appendOrdered(birthPrefix(generation), int64(in.salt)), key)
}

func (in *input) Recall(key string) []byte {
	e := in.engine
	value, err := e.state.Get(in.birthKey(e.births.generation, key))
	if e.check(err) && value == nil && e.births.generation > 0 {
		if value, err = e.state.Get(in.birthKey(e.births.generation-1, key)); e.check(err) && len(value) > 0 {
			in.Remember(key, value)
		}
	}
	return value
}

func (in *input) Remember(key string, value []byte) {
	e, b := in.engine, &in.engine.births
	if b.bytes > uint64(e.options.History/8) {
		if b.generation > 0 {
			e.check(e.state.Drop(birthPrefix(b.generation - 1)))
		}
		b.generation, b.bytes = b.generation+1, 0
	}
	if b.generation > 0 {
		e.check(e.state.Delete(in.birthKey(b.generation-1, key)))
	}
	stored := in.birthKey(b.generation, key)
	e.check(e.state.Put(stored, value))
	b.bytes += uint64(len(stored) + len(value))
}
