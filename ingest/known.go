package ingest

// known is what has been worked out from the keys of one outline of a JSON document, so that the next document
// with that outline is not searched again. It serves where the document is itself the element.
// A fuzz test holds that it changes nothing.
type known struct {
	outline uint64
	found   []foundPath
	leaves  []leaf // what collect passed to field, in order
	listed  bool   // leaves is complete
	listing bool
}

type foundPath struct {
	path *path
	node int
}

type leaf struct {
	name         string
	node, parent int
}

// knows reports whether d.known is about the element.
func (d *decoder) knows() bool { return d.record.outline != 0 && len(d.scopes) == 1 }

// turnTo forgets what is known of another outline.
func (k *known) turnTo(outline uint64) {
	if outline != 0 && outline != k.outline {
		*k = known{outline: outline, found: k.found[:0], leaves: k.leaves[:0]}
	}
}

// find is search, done once for each outline.
func (d *decoder) find(p *path) int {
	if !d.knows() {
		return d.search(p)
	}
	for _, f := range d.known.found {
		if f.path == p {
			return f.node
		}
	}
	node := d.search(p)
	d.known.found = append(d.known.found, foundPath{p, node})
	return node
}

// collect is collectAnew, which goes through the keys once for each outline.
func (d *decoder) collect(element int) error {
	k := &d.known
	switch {
	case !d.knows():
		return d.collectAnew(element)
	case !k.listed:
		k.leaves, k.listing = k.leaves[:0], true
		err := d.collectAnew(element)
		k.listed, k.listing = err == nil, false
		return err
	}
	for i := range k.leaves {
		l := &k.leaves[i]
		if err := d.field(l.name, l.node, l.parent); err != nil {
			return err
		}
	}
	return nil
}
