package timestamp

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"edged/stream"
)

func berlin(t testing.TB) *time.Location {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

// spellings lists for each instant its spellings in Berlin. A layout goes in front, with a |.
var spellings = map[string][]string{
	"2026-03-14T09:26:53Z": {
		"1773480413", "1773480413000", "1773480413000000", "1773480413000000000", "1.773480413e9", "1.773480413E+12", "/Date(1773480413000+0100)/",
		"2026-03-14T09:26:53Z", "2026-03-14t09:26:53z", "2026-03-14T14:56:53+05:30", "2026-03-14 04:26:53 -0500", "2026-03-14 10:26:53+01",
		"2026-03-14T10:26:53Z+0100", "2026-03-14 09:26:53 UTC", "2026-03-14 10:26:53 +0100 CET", "2026-03-14 10:26:53 CET", "2026-03-14T10:26:53+01:00[Europe/Berlin]",
		"2026-03-14T10:26:53", " 2026/3/14 10:26:53 ", "2026.03.14 10:26:53", "2026-03-14_10:26:53", "20260314T092653Z", "20260314102653", "20260314 102653",
		"14.03.2026 10:26:53", "14.3.26, 10:26:53", "14/03/2026 10:26:53", "3/14/2026 10:26:53 AM", "3/14/2026, 10:26:53\u202fa.m.", "14-03-2026 10:26:53",
		"Sat, 14 Mar 2026 09:26:53 GMT", "Sat Mar 14 10:26:53 2026", "Sat Mar 14 10:26:53 CET 2026", "March 14th, 2026 at 10:26:53", "14-MAR-26 10:26:53",
		"14/Mar/2026:10:26:53 +0100", "Sat Mar 14 2026 10:26:53 GMT+0100 (Central European Standard Time)",
		"unix_ms|1773480413000", "%s|1773480413", "excel|46095.43533564815", "%y/%m/%d,%T|26/03/14,10:26:53", "%d/%m/%Y %H:%M|14/3/2026 10:26:53",
		"%Y-%j %I:%M:%S %p|2026-073 10:26:53 am", "%a %e %B %Y %T %z|Sat 14 March 2026 09:26:53 +0000", "%FT%TZ|2026-03-14T09:26:53Z", "%Y%m%d%H%M%S|20260314102653",
	},
	"2026-03-14T09:26:53.123456789Z": {"1773480413.123456789", "1773480413123456789", "1773480413123.456789", "2026-03-14T10:26:53,1234567891", "%F %T.%f|2026-03-14 10:26:53.123456789"},
	"2026-03-13T23:00:00Z":           {"2026-03-14", "20260314", "14 Mar 2026", "2026-03-13T24:00:00", "2026-03-14 12:00 AM", "2026-03-13T22:59:60Z"},
	"2026-04-02T22:00:00Z":           {"03.04.2026", "%d/%m/%Y|03/04/2026", "%D|04/03/26"},
	"2026-03-29T01:30:00Z":           {"2026-03-29 02:30"}, // skipped by spring
	"2026-10-25T00:30:00Z":           {"2026-10-25 02:30 CEST"},
	"2026-10-25T01:30:00Z":           {"2026-10-25 02:30 CET"},
}

func parse(t *testing.T, spelling string) (Instants, error) {
	var f Format
	if layout, text, ok := strings.Cut(spelling, "|"); ok {
		var err error
		if f, err = NewFormat(layout); err != nil {
			t.Fatalf("%s: %v", layout, err)
		}
		spelling = text
	}
	return f.Parse(spelling, berlin(t))
}

func TestSpellings(t *testing.T) {
	for want, list := range spellings {
		for _, spelling := range list {
			if got, err := parse(t, spelling); err != nil || got.Earlier.String() != want || got.Later != got.Earlier {
				t.Errorf("%s: got %v, %v; want %s", spelling, got, err, want)
			}
		}
	}
}

func TestWhatIsNotCertainIsRefused(t *testing.T) {
	for want, list := range map[error][]string{
		ErrAmbiguous: {"03/04/2026", "3-4-2026 10:00", "26/03/14,09:26:53"},
		ErrNoSuchDay: {"2026-02-30", "03.14.2026", "2026-14-03", "2026-03-14 25:00", "14/14/2026", "%m/%d/%Y|14/03/2026"},
		ErrRounded:   {"1.77345E+12", "1,77E+09", "unix_ms|1.77345E+12"},
		ErrNoDate:    {"10:26:53"},
		ErrZone:      {"2026-03-14 10:26:53 EST"},
		ErrUnknown:   {"", "soon", "1.2.3", "3T04:10:09", "2026-03-14 10:26:53 and more", "2026-03-14 13:00 PM", "1,773,480,413", "Mar 14 10:26:53"},
		ErrMismatch:  {"unix|2026-03-14", "%F|2026-03-14 10:00"},
	} {
		for _, spelling := range list {
			if got, err := parse(t, spelling); !errors.Is(err, want) {
				t.Errorf("%s: got %v, %v; want %v", spelling, got, err, want)
			}
		}
	}
}

func TestATimeOutOfRangeSaturates(t *testing.T) {
	for spelling, want := range map[string]stream.Time{"0001-01-01T00:00:00Z": stream.Dawn, "9999-12-31": stream.Never, "99999999999": stream.Never, "1e400": stream.Never, "-1e30": stream.Dawn} {
		if got, err := parse(t, spelling); err != nil || got != Exactly(want) {
			t.Errorf("%s: got %v, %v", spelling, got, err)
		}
	}
}

// Any instant, spelled in any of these ways, is one of those that its spelling means.
func FuzzRoundTrip(f *testing.F) {
	zone := berlin(f)
	f.Add(uint64(1792888200e9 - 1e18))
	f.Add(uint64(773480413123456789))
	f.Fuzz(func(t *testing.T, n uint64) {
		want := stream.Time(1e18 + n%3e18)
		local := want.UTC().In(zone)
		for _, text := range []string{
			strconv.FormatInt(int64(want), 10), local.Format(time.RFC3339Nano), local.Format("2.1.2006 15:04:05.000000000"), local.Format("Jan 2, 2006 3:04:05.999999999 PM MST"),
		} {
			if got, err := (Format{}).Parse(text, zone); err != nil || got.Near(want) != want {
				t.Fatalf("%s: got %v, %v", text, got, err)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	zone := berlin(f)
	for _, list := range spellings {
		for _, spelling := range list {
			layout, text, _ := strings.Cut(spelling, "|")
			f.Add(layout, text)
		}
	}
	f.Fuzz(func(t *testing.T, layout, text string) {
		format, err := NewFormat(layout)
		if err != nil {
			format, text = Format{}, layout
		}
		if got, err := format.Parse(text, zone); err == nil && (got.Later < got.Earlier || got.Later.Sub(got.Earlier) > 2*time.Hour) {
			t.Fatalf("got %v", got)
		}
	})
}

// What is read the quick way is read the same by the general one.
func FuzzUsualSpellings(f *testing.F) {
	for _, list := range spellings {
		for _, spelling := range list {
			f.Add(spelling)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		var quick, general civil
		if quick.readUsual(text) && (general.read(text) != nil || quick != general) {
			t.Fatalf("got %+v; the general way gives %+v", quick, general)
		}
		if got, ok := usualEpoch(text); ok {
			if d, ok := parseDecimal(text); !ok || got != d.scaled(19-len(text)) {
				t.Fatalf("got %v of %+v", got, d)
			}
		}
	})
}

func TestEveryDayIsCountedAsTheStandardLibraryDoes(t *testing.T) {
	for day := time.Date(1700, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() <= 2260; day = day.AddDate(0, 0, 1) {
		if c := (civil{year: day.Year(), month: int(day.Month()), day: day.Day()}); c.days()*86_400 != day.Unix() {
			t.Fatalf("%v is day %d", day, c.days())
		}
	}
}
