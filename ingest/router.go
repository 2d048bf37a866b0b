package ingest

// A Router finds the inputs that take a topic, at a cost that does not grow with the number of their patterns.
// It is safe for concurrent use.
type Router struct {
	inputs []*Input
	trie   trie
}

// NewRouter returns a router over inputs. It keeps the slice, which must not be changed.
func NewRouter(inputs []*Input) *Router {
	r := &Router{inputs: inputs}
	for i, in := range inputs {
		for _, p := range in.topics.patterns {
			r.trie.add(p.levels, i)
		}
	}
	return r
}

// Match appends to dst the indexes of the inputs that take topic, ascending and each once.
// It allocates nothing while dst has room for every pattern that matches.
func (r *Router) Match(topic string, dst []int) []int {
	found := r.trie.match(topic, dst[len(dst):])
	for _, i := range found {
		if t := &r.inputs[i].topics; t.ignored.empty() || t.find(topic) != nil {
			dst = append(dst, i)
		}
	}
	return dst
}
