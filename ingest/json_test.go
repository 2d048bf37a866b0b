package ingest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestJSONAndBareValues(t *testing.T) {
	runExamples(t, []example{
		{"nested", "", `{"E":{"P":[1,2],"U":230},"ok":true,"s":"run"}`, "09:26:55Z E_P_0=1 E_P_1=2 E_U=230 ok=true s='run'"},
		{"numbers as text", "", `{"a":"21","b":" 4.10 ","c":"-9.5E-1","d":"0x1F","e":"12E45678"}`, "09:26:55Z a=21 b=4.1 c=-0.95 d='0x1F' e='12E45678'"},
		{"no values", "", `{"a":NaN,"b":-Infinity,"c":null,"d":"N/A","e":None,"f":"","g":nan,"h":1e999,"v":1}`, "09:26:55Z v=1"},
		{"nothing but no values", "time: ts", `{"a":null}`, "empty"},
		{"empty payload", "", "", "empty"},
		{"only a NUL", "", "\x00", "empty"},
		{"trailing NUL", "", "{\"t\":19.25}\x00\x00", "09:26:55Z t=19.25"},
		{"byte order mark", "", "\ufeff{\"t\":1}", "09:26:55Z t=1"},
		{"UTF-16", "", wide("\ufeff{\"é\":\"😀\"}\r\n"), "09:26:55Z é='😀'"},
		{"UTF-16 without a mark", "", wide(`{"t":1}`), "09:26:55Z t=1"},
		{"Windows-1252", "", "{\"K\xfcche\":\"\x80\"}", "09:26:55Z Küche='€'"},
		{"escapes", "", `{"a\u00e9":"\ud83d\ude00\n\/"}`, "09:26:55Z aé='😀\n/'"},
		{"gzip", "", zipped(`{"v":8.25}`), "09:26:55Z v=8.25"},
		{"gzip cut off", "", zipped(`{"v":8.25}`)[:20], "reject does not unzip"},
		{"bare number", "", " 143.70\r\n", "09:26:55Z value=143.7"},
		{"bare word", "", "ON", "09:26:55Z value='ON'"},
		{"bare boolean", "", "True", "09:26:55Z value=true"},
		{"bare in quotes", "", `"21.5"`, "09:26:55Z value=21.5"},
		{"bare NaN", "", "nan", "empty"},
		{"binary", "", "\x08\x01\x12", "reject not text"},
		{"text is not JSON", "format: json", "hello", "reject not valid JSON"},
		{"cut off", "", `{"t":19.25,"rh":4`, "reject cut off"},
		{"text after the end", "", `{"t":1}x`, "reject more text"},
		{"single quotes", "", `{'t':1}`, "reject double quotes"},
		{"lines with a bad one", "time: ts", "{\"ts\":1773480403,\"v\":1}\n{\"ts\":17\n{\"ts\":1773480413,\"v\":2}", "reject not valid JSON | 09:26:43Z v=1 | 09:26:53Z v=2"},
		{"a cut-off array gives nothing", "", "[\n{\"a\":1},\n{\"a\":2}\n,{", "reject cut off"},
		{"a repeated key replaces", "", `{"a":1,"a":2}`, "09:26:55Z a=2"},
		{"two paths to one name", "", `{"a_b":1,"a":{"b":2}}`, "09:26:55Z a_b=1 a_b_2=2"},
		{"decimal comma", "", `{"a":"21,5","b":"1.234,5","c":"1,234.5","d":"1'234","e":"0,125"}`, "09:26:55Z a=21.5 b=1234.5 c=1234.5 d=1234 e=0.125"},
		{"not numbers", "", `{"ip":"192.168.100.200","rgb":"255,128,100","v":"1.2.3","l":"1,2,3"}`, "09:26:55Z ip='192.168.100.200' rgb='255,128,100' v='1.2.3' l='1,2,3'"},
		{"ambiguous comma", "", `{"a":"1,234"}`, "reject could be 1234 or 1.234: set decimal"},
		{"settled comma", "decimal: comma", `{"a":"1,234","b":"1.234","c":1.234}`, "09:26:55Z a=1.234 b=1234 c=1.234"},
	})
}

func TestPaths(t *testing.T) {
	runExamples(t, []example{
		{"subtree", "time: p.ts, fields: p", `{"src":"x","p":{"ts":1773480413.37,"a":{"b":1}}}`, "09:26:53.37Z a_b=1"},
		{"list", "fields: [E.P, n, absent]", `{"E":{"P":5,"U":1},"n":[7],"x":2}`, "09:26:55Z E_P=5 n_0=7"},
		{"map with an index", "fields: {power: E.P.1}, tags: {id: m.0}", `{"E":{"P":[5,6]},"m":["007"]}`, "09:26:55Z {id=007} power=6"},
		{"a tag keeps its digits", "tags: [id]", `{"id":12345678901234567891,"v":1}`, "09:26:55Z {id=12345678901234567891} v=1"},
		{"dots in a key", "fields: {t: a.b.c}", `{"a.b":{"c":3}}`, "09:26:55Z t=3"},
		{"other spelling", "time: last_seen, tags: [piece]", `{"Last Seen":1773480413,"Pièce":"a","v":1}`, "09:26:53Z {piece=a} v=1"},
		{"one letter keeps its case", "time: t", `{"T":21.5}`, `reject no time at "t"`},
		{"top-level array", "time: ts", `[{"ts":1773480403,"v":1},{"v":9},{"ts":1773480413,"v":2}]`, "reject no time | 09:26:43Z v=1 | 09:26:53Z v=2"},
		{"rows", "each: d, time: 0, fields: {v: 1}", `{"d":[[1773480403,1],[1773480413,2]]}`, "09:26:43Z v=1 | 09:26:53Z v=2"},
		{"outwards", "each: g.r, time: ts, tags: [id]", `{"ts":1773480403,"g":[{"id":"a","r":[{"v":1},{"ts":1773480413,"v":2}]}]}`, "09:26:43Z {id=a} v=1 | 09:26:53Z {id=a} v=2"},
		{"a full path through the array", "each: a.b, tags: {id: a.id}, fields: {v: a.b.v}", `{"a":[{"id":"x","b":[{"id":"no","v":1}]},{"id":"y","b":[{"v":2}]}]}`, "09:26:55Z {id=x} v=1 | 09:26:55Z {id=y} v=2"},
		{"keys as a tag", "each: +dev, time: ts", `{"ts":1773480413,"a":{"v":1},"b":[{"v":2}]}`, "09:26:53Z {dev=a} v=1 | 09:26:53Z {dev=b} v=2"},
		{"keys as fields", "each: p.+_field", `{"p":{"f":{"Value":1,"q":2},"g":3}}`, "09:26:55Z f=1 f_q=2 g=3"},
		{"nothing there", "each: p", `{"q":1}`, "empty"},
		{"samples", "each: x, time: ts, sample_rate: fs", `{"ts":1773480413,"fs":3,"x":[1,null,3,4]}`, "09:26:53Z value=1 | 09:26:53.666666667Z value=3 | 09:26:54Z value=4"},
		{"axes", "each: a.+_field, time: ts, sample_rate: 2", `{"ts":1773480413,"a":{"x":[1,2],"y":[3,4]}}`, "09:26:53Z x=1 y=3 | 09:26:53.5Z x=2 y=4"},
		{"a block is rejected once", "each: x, sample_rate: fs", `{"x":[1,2,3]}`, "reject no sample rate"},
		{"same time and tags", "time: ts", `[{"ts":1773480413,"a":1},{"ts":1773480403,"a":5},{"ts":1773480413,"b":2}]`, "09:26:53Z a=1 b=2 | 09:26:43Z a=5"},
		{"an exact repeat", "time: ts", `[{"ts":1773480413,"a":1},{"ts":1773480413,"a":1}]`, "duplicate | 09:26:53Z a=1"},
		{"joining never loses a value", "", `[1,1,2]`, "09:26:55Z value=1 | 09:26:55Z value=1 | 09:26:55Z value=2"},
	})
}

func TestTimes(t *testing.T) {
	const berlin = "time: ts, timezone: Europe/Berlin"
	runExamples(t, []example{
		{"milliseconds in exponent form", "time: ts", `{"ts":1.773480413101e12,"v":1}`, "09:26:53.101Z v=1"},
		{"nanoseconds", "time: ts", `{"ts":1773480413123456789,"v":1}`, "09:26:53.123456789Z v=1"},
		{"local", berlin, `{"ts":"2026-03-14T10:26:53","v":1}`, "09:26:53Z v=1"},
		{"before NTP", berlin, `{"ts":"1970-01-01T00:00:09","v":1}`, "time_replaced | 09:26:55Z v=1"},
		{"year 2106", "time: ts", `{"ts":4294967295,"v":1}`, "time_replaced | 09:26:55Z v=1"},
		{"year 9999", "time: ts", `{"ts":"9999-12-31T00:00:00Z","v":1}`, "time_replaced | 09:26:55Z v=1"},
		{"months ahead is left to the windows", "time: ts", `{"ts":"2027-03-01T00:00:00Z","v":1}`, "2027-03-01T00:00:00Z v=1"},
		{"a block with a wrong clock keeps its spacing", "time: ts, each: x, sample_rate: 2", `{"ts":5,"x":[1,2]}`, "time_replaced | 09:26:55Z value=1 | time_replaced | 09:26:55.5Z value=2"},
		{"two parts", "time: [d, c]", `{"d":"14.03.2026","c":"9:26:53","v":1}`, "09:26:53Z v=1"},
		{"ambiguous day", "time: ts", `{"ts":"03/04/2026 09:00","v":1}`, "reject set time_format"},
		{"stated order", `time: ts, time_format: "%d/%m/%Y %H:%M"`, `{"ts":"03/02/2026 09:00","v":1}`, "2026-02-03T09:00:00Z v=1"},
		{"missing", "time: ts", "offline", "reject without_time: arrival"},
		{"may be missing", "time: ts, without_time: arrival", `{"ts":null,"v":1}`, "09:26:55Z v=1"},
	})
}

func TestRules(t *testing.T) {
	const pairs = `{"t":1773480413,"values":[{"id":"007","v":1,"q":true},{"id":"b","v":0,"q":false},{"id":"c","v":[2,3],"q":true}]}`
	runExamples(t, []example{
		{"missing", "missing: [-127, 85, err]", `{"a":-127,"b":"85","c":"ERR","d":22.4}`, "09:26:55Z d=22.4"},
		{"missing for one field", "missing: {a: [85]}", `{"a":85,"b":85}`, "09:26:55Z b=85"},
		{"valid", "valid: {a: [0, 10], b: [0, 10]}", `{"a":11,"b":10,"c":99}`, "invalid | 09:26:55Z b=10 c=99"},
		{"valid and missing by path", "valid: {a.b: [0, 5]}, missing: {a.c: [1]}", `{"a":{"b":7,"c":1,"d":2}}`, "invalid | 09:26:55Z a_d=2"},
		{"valid for a computed field", "compute: {p: a * 100}, valid: {p: [0, 10]}", `{"a":1}`, "invalid | 09:26:55Z a=1"},
		{"where", "where: v > 1", `[{"v":1},{"v":2},{"w":3}]`, "filtered | filtered | 09:26:55Z v=2"},
		{"where sees beside the fields", `fields: p, where: 'kind == "data"'`, `{"kind":"data","p":{"v":2}}`, "09:26:55Z v=2"},
		{"where comes before compute", "where: v == 10, compute: {v: v / 10, w: v + 1}", `{"v":10}`, "09:26:55Z v=1 w=2"},
		{"an operand is missing", "compute: {p: u * i}", `{"u":230}`, "09:26:55Z u=230"},
		{"a missing value is no operand", "missing: [-127], compute: {f: t * 1.8}", `{"t":-127,"h":1}`, "09:26:55Z h=1"},
		{"an operand is text", "compute: {p: u * 2}", `{"u":"high"}`, "reject compute failed for p"},
		{"pivot", "each: values, time: t, where: q, pivot: {name: id, value: v}", pairs, "filtered | 09:26:53Z 007=1 c_0=2 c_1=3"},
		{"compute comes before pivot", "compute: {v: v * 2}, pivot: {name: id, value: v}, valid: {b: [0, 1]}", `[{"id":"a","v":1},{"id":"b","v":1}]`, "invalid | 09:26:55Z a=2"},
		{"pivot without a name", "pivot: {name: id, value: v}", `{"v":1}`, `reject no name at "id"`},
		{"watermark", "time: ts, tags: [id], fields: [v], watermark: done", `[{"ts":1773480403,"id":"a","v":1},{"ts":1773480413,"id":"a","done":true}]`,
			"09:26:43Z {id=a} v=1 | watermark 09:26:53Z {id=a}"},
	})
}

func TestARejectHoldsOnlyTheBadPart(t *testing.T) {
	h := newTranscript()
	h.send(input(t, "time: ts"), "t", "[{\"ts\":1773480403,\"v\":1}, {\"v\":9}]\n{oops}\n")
	if want := []string{`{"v":9}`, "{oops}"}; !slices.Equal(h.parts, want) {
		t.Errorf("got %q, want %q", h.parts, want)
	}
}

func TestManyFieldsKeepTheirNamesAndValues(t *testing.T) {
	var pairs, want []string
	for i := range 500 {
		pairs = append(pairs, fmt.Sprintf(`{"id":"f%d","v":%d}`, i, i))
		want = append(want, fmt.Sprintf("f%d=%d", i, i))
	}
	runExamples(t, []example{{"pivot", "pivot: {name: id, value: v}", "[" + strings.Join(pairs, ",") + "]", "09:26:55Z " + strings.Join(want, " ")}})
}

func TestJSONFiles(t *testing.T) {
	const a, b = `{"ts":1773480403,"v":1}`, `{"ts":1773480413,"v":2}`
	const both = "09:26:43Z v=1 | 09:26:53Z v=2"
	runWith(t, []example{
		{"lines", "time: ts", a + "\r\n\r\n" + b, both},
		{"gzipped UTF-16", "time: ts", zipped(wide("\ufeff" + a + "\n" + b)), both},
		{"an array", "time: ts", "[\n  " + a + ",\n  " + b + "\n]\n", both},
		{"an array that is cut off", "time: ts", "[" + a + "," + b + ",", "09:26:43Z v=1 | reject cut off | 09:26:53Z v=2"},
		{"a bad line has its number", "time: ts", a + "\nhello\n" + b, "reject line 2: not valid JSON | " + both},
		{"equal rows all count", "time: ts", a + "\n" + a, "09:26:43Z v=1 | 09:26:43Z v=1"},
		{"a spreadsheet's days", "time: ts", `{"ts":46095.4,"v":1}`, "reject time_format: excel"},
		{"a clock that was not set", "time: ts", `{"ts":"1970-01-01 00:00:09","v":1}`, "time_replaced | 09:26:55Z v=1"},
		{"two orders of day and month", "time: ts", `{"ts":"13/3/2026","v":1}{"ts":"3/13/2026","v":2}`, "reject other way round | 2026-03-13T00:00:00Z v=1"},
		{"a line past the limit", "time: ts", a + "\n{\"x\":\"" + strings.Repeat("x", 5<<20) + "\"}\n" + b, "reject limits.message_size | " + both},
		{"values", "", "1.5\n2\n", "09:26:55Z value=1.5 | 09:26:55Z value=2"},
		{"CSV by mistake", "", "time,v\n1,2\n", "reject format to csv"},
	}, (*transcript).sendFile)
}
