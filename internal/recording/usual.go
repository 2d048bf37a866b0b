package recording

import (
	"strings"

	"edged/internal/document"
	"edged/stream"
)

// readUsual is a quick way to read a line that has just the members that mosquitto_sub or Append writes, in their order.
// It reports false for any other line, and for a bad one. A fuzz test holds it equal to parseJSON.
func (r *Reader) readUsual(line string) bool {
	if !strings.HasPrefix(line, `{"tst":"`) {
		return false
	}
	tst, rest := cutText(line[len(`{"tst":"`):])
	if !strings.HasPrefix(rest, `,"topic":"`) {
		return false
	}
	topic, rest := cutText(rest[len(`,"topic":"`):])
	if topic == "" || strings.IndexByte(line[:len(line)-len(rest)], '\\') >= 0 {
		return false
	}
	rest = skipCount(rest, `,"qos":`)
	retained := strings.HasPrefix(rest, `,"retain":1`)
	if retained || strings.HasPrefix(rest, `,"retain":0`) {
		rest = rest[len(`,"retain":0`):]
	}
	rest = skipCount(rest, `,"payloadlen":`)
	rest = skipCount(rest, `,"mid":`)
	if !strings.HasPrefix(rest, `,"payload":`) {
		return false
	}
	payload, rest, ok := r.cutPayload(rest[len(`,"payload":`):])
	if !ok || rest != "}\n" && rest != "}\r\n" {
		return false
	}
	r.sawJSON, r.message = true, stream.Message{Topic: topic, Payload: payload, Retained: retained}
	return r.arrival(tst) == nil
}

// cutPayload reads the value that starts s. One that is very large, or nested very deeply, is left to parseJSON.
func (r *Reader) cutPayload(s string) (payload []byte, rest string, ok bool) {
	const values = 10_000
	if r.payload.Reset(values); strings.HasPrefix(s, `"`) {
		text, n, err := r.payload.ParseString(s)
		return document.Bytes(text), s[n:], err == nil
	}
	n, err := r.payload.ParseJSON(s)
	if err == nil && !isNull(&r.payload.Nodes[0]) {
		payload = document.Bytes(r.payload.Nodes[0].Text)
	}
	return payload, s[n:], err == nil
}

// cutText cuts s around its first quote. Without one, nothing is left.
func cutText(s string) (text, rest string) {
	if end := strings.IndexByte(s, '"'); end >= 0 {
		return s[:end], s[end+1:]
	}
	return "", ""
}

// skipCount skips a member that is a whole number, if s starts with it.
func skipCount(s, member string) string {
	if !strings.HasPrefix(s, member) {
		return s
	}
	end := len(member)
	for end < len(s) && s[end]-'0' <= 9 {
		end++
	}
	if end == len(member) {
		return s
	}
	return s[end:]
}
