package ingest

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// A protoField is one field of a protobuf message: a number, or else data.
type protoField struct {
	id     int32
	number uint64
	data   []byte
}

var errProto = errors.New("not valid Sparkplug B: the payload is cut off or is not protobuf")

// eachField calls visit for each field of a protobuf message.
func eachField(b []byte, visit func(protoField) error) error {
	for len(b) > 0 {
		id, kind, n := protowire.ConsumeTag(b)
		if n < 0 {
			return errProto
		}
		f := protoField{id: int32(id)}
		switch b = b[n:]; kind {
		case protowire.VarintType:
			f.number, n = protowire.ConsumeVarint(b)
		case protowire.Fixed64Type:
			f.number, n = protowire.ConsumeFixed64(b)
		case protowire.Fixed32Type:
			var bits uint32
			bits, n = protowire.ConsumeFixed32(b)
			f.number = uint64(bits)
		case protowire.BytesType:
			f.data, n = protowire.ConsumeBytes(b)
		default:
			n = -1
		}
		if n < 0 {
			return errProto
		}
		if err := visit(f); err != nil {
			return err
		}
		b = b[n:]
	}
	return nil
}
