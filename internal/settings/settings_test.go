package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"edged/stream"
)

var readers = map[string]func(stream.Setting) string{
	"text":     stream.Setting.Text,
	"choice":   func(s stream.Setting) string { return s.Choice("json", "line") },
	"bool":     func(s stream.Setting) string { return fmt.Sprint(s.Bool()) },
	"number":   func(s stream.Setting) string { return fmt.Sprint(s.Number()) },
	"int":      func(s stream.Setting) string { return fmt.Sprint(s.Int(1, 100)) },
	"bytes":    func(s stream.Setting) string { return fmt.Sprint(s.Bytes()) },
	"span":     func(s stream.Setting) string { return s.Span().String() },
	"duration": func(s stream.Setting) string { return s.Duration().String() },
	"time":     func(s stream.Setting) string { return s.Time(time.FixedZone("", 3600)).String() },
	"zone":     func(s stream.Setting) string { return s.Zone().String() },
	"expr":     func(s stream.Setting) string { return fmt.Sprint(s.Expr() != nil) },
	"file":     func(s stream.Setting) string { return string(s.File()) },
	"list":     func(s stream.Setting) string { return fmt.Sprint(len(s.List())) },
}

// readLine reads a document of one key, with the reader of that name.
func readLine(line string) (string, error) {
	key, _, _ := strings.Cut(line, ":")
	doc := Parse("test.yaml", []byte(line))
	return readers[key](doc.Root().Key(key)), doc.Err()
}

func TestValues(t *testing.T) {
	t.Setenv("SET", "a: [b, ${EMPTY}")
	t.Setenv("EMPTY", "")
	for line, want := range map[string]string{
		"text: 010":                           "010",
		"text: a/#":                           "a/#",
		"text: 'null'":                        "null",
		"text: x${SET}y":                      "xa: [b, ${EMPTY}y",
		"text: ${EMPTY:-a}${UNSET:-}${EMPTY}": "a",
		"text: $${SET} $SET $":                "${SET} $SET $",
		"choice: LINE":                        "line",
		"bool: yes":                           "true",
		"bool: Off":                           "false",
		"number: -1e3":                        "-1000",
		"number: '${UNSET:-2.5}'":             "2.5",
		"number: 0xFFFF":                      "65535",
		"number: 10_000":                      "10000",
		"int: 010":                            "10",
		"bytes: 1.5 KiB":                      "1536",
		"bytes: 10MB":                         "10000000",
		"span: 1.5h":                          "90m",
		"span: 2h 45m":                        "165m",
		"span: 1mo":                           "1mo",
		"span: 100y":                          "100y",
		"span: 1 reading":                     "1 reading",
		"span: 100 readings":                  "100 readings",
		"duration: 0":                         "0s",
		"duration: 2d":                        "48h0m0s",
		"time: 2026-03-14":                    "2026-03-13T23:00:00Z",
		"time: 2026/03/14 09:30":              "2026-03-14T08:30:00Z",
		"time: 2026-03-14T09:30:00.5+02:00":   "2026-03-14T07:30:00.5Z",
		"zone: Asia/Kathmandu":                "Asia/Kathmandu",
		"list: a":                             "1",
		"list: []":                            "0",
		"list: [a, '#']":                      "2",
	} {
		if got, err := readLine(line); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %q", line, got, err, want)
		}
	}
}

// In each document, ‸ marks where its only mistake must point.
func TestMistakesInValues(t *testing.T) {
	for marked, want := range map[string]string{
		"span: ‸60":                             "write 60s for a time, or 60 readings for a count",
		"span: ‸5 minutes":                      "did you mean 5m?",
		"span: ‸10 samples":                     "did you mean 10 readings?",
		"span: ‸1M":                             "1m for minutes, or 1mo for months",
		"span: ‸1.5d":                           "whole number of d",
		"span: ‸0s":                             "above zero",
		"span: ‸-1s":                            "must be a duration",
		"span: ‸300y":                           "up to 100y",
		"span: ‸2000000000d":                    "up to 100y",
		"span: ‸1 500ms":                        "thousands separator",
		"duration: ‸3 readings":                 "must be a duration",
		"duration: ‸5":                          "add a unit",
		"int: ‸1.9":                             "whole number from 1 to 100",
		"int: ‸101":                             "int: 100",
		"number: ‸1,5":                          "decimal point",
		"number: ‸.nan":                         "must be a number",
		"number: ‸1e999":                        "must be a number",
		"bytes: ‸64M":                           "KiB, MiB or GiB",
		"bool: ‸maybe":                          "true or false",
		"choice: ‸jsno":                         "did you mean json?",
		"time: ‸01/02/2026":                     "year first",
		"zone: ‸berlin":                         "did you mean Europe/Berlin?",
		"zone: ‸Local":                          "zone's name",
		"text: ‸${UNSET}":                       "UNSET is not set",
		"text: ‸${not a name}":                  "${NAME:-default}",
		"‸text:":                                "has no value",
		"‸text: #":                              "# starts a comment",
		"text: ‸[a, b]":                         "not a list",
		"text: ‸{pipeline}":                     "in quotes",
		"text: ‸“a/b”":                          "straight",
		"file: ‸nowhere.pem":                    "cannot read",
		"file: ‸~/a.pem":                        "${HOME}",
		"list: ‸[a, #,\n  b]":                   "drops out",
		"list: &a [‸*a]":                        "inside the anchor",
		"expr: ‸!ok":                            "in quotes",
		"expr: ‸! ok":                           "in quotes",
		"expr: größe + ‸sqr(a)":                 "sqrt",
		`expr: "m == \"a\" && ‸sqr(a)"`:         "sqrt",
		"expr: 'm == ''a'' && ‸sqr(a)'":         "sqrt",
		"expr: >\n  a +\n  b * ‸sqr(a)":         "sqrt",
		"text: a\n‸text: b":                     "twice; the first is on line 1",
		"text: a\n---\n‸text: b":                "second YAML document",
		"text:\n‸\ta: b":                        "tabs",
		"text:\n‸\u00a0\u00a0a: b":              "no-break",
		"text: ‸{pipeline}/x":                   "in quotes",
		"text: {a: ‸${B}}":                      "needs quotes",
		"text: {a: b ‸?? 0}":                    "in quotes",
		"text: {a: ‸min(b, c)}":                 "a comma ends this value",
		"text: {a: ‸1,5}":                       "decimal point",
		"text: a ‸? b : c":                      "in quotes",
		"text: a\n‸```":                         "Markdown",
		"text: ‸*_temp":                         "in quotes",
		"text: [a, ‸#]":                         "starts a comment",
		"text: ‸{a: {b: c}\nint: 1":             "never closed",
		"text: ‸\"a\nint: 1":                    "never closed",
		`text: "C:‸\data"`:                      "single quotes",
		"text: a\nint‸:1\nbool: on":             "space after it",
		"text: a\nint ‸= 1\nbool: on":           "key: value",
		"text:\n  a:\n    b: 1\n   ‸c: 2\nd: 3": "indent",
	} {
		_, err := readLine(strings.Replace(marked, "‸", "", 1))
		before, _, _ := strings.Cut(marked, "‸")
		line, column := strings.Count(before, "\n")+1, len([]rune(before[strings.LastIndex(before, "\n")+1:]))+1
		var mistakes Mistakes
		errors.As(err, &mistakes)
		found := false
		for _, m := range mistakes {
			found = found || m.Line == line && m.Column == column && strings.Contains(m.String(), want) && m.Fix != ""
		}
		if !found || len(mistakes) > 1 && !strings.Contains(want, "comma") && !strings.Contains(marked, "1,5}") {
			t.Errorf("%s\ngave %v\nwant %d:%d %s", marked, err, line, column, want)
		}
	}
}

func TestAliasesAndMerges(t *testing.T) {
	doc := Parse("test.yaml", []byte("a: &base {x: 1, y: 2}\nb: {y: 3, <<: *base}\n"))
	if got := doc.Root().Key("b").Canonical(); got != `{"x":"1","y":"3"}` {
		t.Error(got)
	}
}

func TestKeysThatLookAlikeStayApart(t *testing.T) {
	root := Parse("test.yaml", []byte(`{"dev:1": a, "dev:2": b}`)).Root()
	if got := root.Key("dev:1").Text() + root.Key("dev:2").Text(); got != "ab" {
		t.Error(got)
	}
}

func TestAliasesCannotExplode(t *testing.T) {
	text := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	if err := Parse("test.yaml", []byte(text)).Err(); err == nil || !strings.Contains(err.Error(), "200,000") {
		t.Error(err)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const text = "# Küche\r\ntext: Küche €\r\n"
	var little, big []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		little, big = append(little, byte(unit), byte(unit>>8)), append(big, byte(unit>>8), byte(unit))
	}
	for name, saved := range map[string]string{
		"BOM": "\ufeff" + text, "CR": strings.ReplaceAll(text, "\n", ""), "DOS": text + "\x1a", "markers": "---\n" + text + "---\n",
		"UTF-16LE": "\xff\xfe" + string(little), "UTF-16BE": "\xfe\xff" + string(big), "bare UTF-16": string(little),
		"Windows-1252": strings.NewReplacer("ü", "\xfc", "€", "\x80").Replace(text),
	} {
		doc := Parse("test.yaml", []byte(saved))
		if got := doc.Root().Key("text").Text(); got != "Küche €" || doc.Err() != nil {
			t.Errorf("%s: %q, %v", name, got, doc.Err())
		}
	}
}

func write(t *testing.T, folder, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestFilesBesideTheConfiguration(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("B", "shell")
	write(t, folder, "token", "\ufeffs3cret\r\n")
	write(t, folder, "edged.env", "# a comment\r\nexport A = \"x #y\" # why\r\nB=file\r\nC=a=b#c\r\n")
	doc := Parse(filepath.Join(folder, "edged.yaml"), []byte("token_file: token\nout: a/b\ntext: ${A}|${B}|${C}\n"))
	root := doc.Root()
	got := fmt.Sprintln(string(root.Secret("token")), root.Key("out").Path(), root.Key("text").Text(), doc.Err())
	if want := fmt.Sprintln("s3cret", filepath.Join(folder, "a", "b"), "x #y|shell|a=b#c", nil); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSecretsAsPeopleTypeThem(t *testing.T) {
	t.Setenv("EDGED_TEST_TOKEN", "abc")
	folder := t.TempDir()
	write(t, folder, "padded", "a b \r\n  \r\n")
	write(t, folder, "empty", "\n")
	for line, want := range map[string]string{
		"token_file: padded":       "[a b ]",
		"token_file: empty":        "this file is empty",
		"token: $EDGED_TEST_TOKEN": `write "${EDGED_TEST_TOKEN}"`,
		"token: $EDGED_TEST_UNSET": "[$EDGED_TEST_UNSET]",
	} {
		var token stream.Secret
		doc := Parse(filepath.Join(folder, "edged.yaml"), []byte(line))
		doc.Read(func(root stream.Setting) { token = root.Secret("token") })
		if got := fmt.Sprintf("[%s] %v", string(token), doc.Err()); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", line, got, want)
		}
	}
}

func TestCanonical(t *testing.T) {
	folder := t.TempDir()
	canonical := func(text, table string) string {
		write(t, folder, "t.csv", table)
		root := Parse(filepath.Join(folder, "edged.yaml"), []byte(text)).Root()
		root.Key("size").Span()
		root.Key("file").File()
		return root.Canonical()
	}
	base := canonical("{size: 1m, from: a, token: hunter2, file: t.csv}", "1")
	if same := canonical("# moved\nfile: 't.csv'\nfrom: [a]\nsize: 60s\ntoken: hunter2\n", "1"); same != base {
		t.Errorf("layout changed %s into %s", base, same)
	}
	if strings.Contains(base, "hunter2") ||
		base == canonical("{size: 2m, from: a, token: hunter2, file: t.csv}", "1") ||
		base == canonical("{size: 1m, from: a, token: hunter3, file: t.csv}", "1") ||
		base == canonical("{size: 1m, from: a, token: hunter2, file: t.csv}", "2") {
		t.Errorf("%s shows the secret, or misses a change", base)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: {b: [1, *c]}", "token: 'x\n\t- ${A", "a: &a {<<: *a}\nexpr: |\n a +", "? [a]\n: b\n", "\xff\xfea\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		doc := Parse("test.yaml", text)
		doc.Read(func(root stream.Setting) {
			for key, read := range readers {
				if key != "file" {
					read(root.Key(key))
				}
			}
			root.Key("a").Need("b", "1").List()
			root.Secret("token")
		})
		var mistakes Mistakes
		errors.As(doc.Err(), &mistakes)
		for _, m := range mistakes {
			if m.Line < 1 || m.Column < 1 || m.Fix == "" {
				t.Errorf("%+v lacks a place or a fix", m)
			}
		}
	})
}
