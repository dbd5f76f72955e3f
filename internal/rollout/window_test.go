package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/rollout"
)

func windowSpec(schedule string, duration time.Duration, zone string) inplacev1.Window {
	return inplacev1.Window{Schedule: schedule, Duration: metav1.Duration{Duration: duration}, TimeZone: zone}
}

func TestWhenWindowsAreOpen(t *testing.T) {
	const (
		hour, open = time.Hour, "open"
		berlin     = "Europe/Berlin"
	)
	one := func(schedule string, duration time.Duration, zone string) []inplacev1.Window {
		return []inplacev1.Window{windowSpec(schedule, duration, zone)}
	}
	for _, test := range []struct {
		name    string
		windows []inplacev1.Window
		// at has, for each moment, the next opening.
		at map[string]string
	}{
		{"none", nil, map[string]string{"2026-03-14T09:30:00Z": open}},
		{"from the first instant until before the last, across midnight", one("0 22 * * 6", 4*hour, ""), map[string]string{
			"2026-03-14T21:59:59.999Z": "2026-03-14T22:00:00Z", "2026-03-14T22:00:00Z": open,
			"2026-03-15T01:59:59.999Z": open, "2026-03-15T02:00:00Z": "2026-03-21T22:00:00Z",
		}},
		{"the zone's day, not UTC's", one("0 1 * * mon", hour, "Pacific/Kiritimati"), map[string]string{
			"2026-03-15T11:30:00Z": open, "2026-03-16T01:30:00Z": "2026-03-23T01:00:00+14:00",
		}},
		{"month and year ends", one("0 23 31 * *", 3*hour, berlin), map[string]string{
			"2026-02-01T01:00:00+01:00": open, "2026-02-01T02:00:00+01:00": "2026-03-31T23:00:00+02:00",
			"2026-04-30T23:30:00+02:00": "2026-05-31T23:00:00+02:00", "2027-01-01T01:59:00+01:00": open,
		}},
		{"the end of a leap year", one("0 2 * * *", hour, berlin), map[string]string{
			"2028-12-31T12:00:00Z": "2029-01-01T02:00:00+01:00", "2040-12-31T12:00:00Z": "2041-01-01T02:00:00+01:00", "2041-01-01T01:30:00Z": open,
		}},
		{"February 29", one("0 12 29 2 *", 24*hour, ""), map[string]string{
			"2028-03-01T11:00:00Z": open, "2028-03-01T12:00:00Z": "2032-02-29T12:00:00Z",
		}},
		{"a skipped time opens at the jump", one("30 2 * * *", hour, berlin), map[string]string{
			"2026-03-29T01:59:59+01:00": "2026-03-29T03:00:00+02:00", "2026-03-29T03:00:00+02:00": open,
			"2026-03-29T03:59:59+02:00": open, "2026-03-29T04:00:00+02:00": "2026-03-30T02:30:00+02:00",
		}},
		{"a repeated time opens once", one("30 2 * * *", 20*time.Minute, berlin), map[string]string{
			"2026-10-25T02:00:00+02:00": "2026-10-25T02:30:00+02:00", "2026-10-25T02:40:00+02:00": open,
			"2026-10-25T02:10:00+01:00": "2026-10-26T02:30:00+01:00", "2026-10-25T02:40:00+01:00": "2026-10-26T02:30:00+01:00",
		}},
		{"the duration is time that passes", one("0 0 * * 0", 4*hour, "America/New_York"), map[string]string{
			"2026-03-08T04:59:00-04:00": open, "2026-03-08T05:00:00-04:00": "2026-03-15T00:00:00-04:00",
			"2026-11-01T02:59:00-05:00": open, "2026-11-01T03:00:00-05:00": "2026-11-08T00:00:00-05:00",
		}},
		{"a southern zone", one("30 2 * * 0", 20*time.Minute, "Australia/Sydney"), map[string]string{
			"2026-10-04T01:00:00+10:00": "2026-10-04T03:00:00+11:00", "2026-04-05T02:40:00+11:00": open,
			"2026-04-05T02:40:00+10:00": "2026-04-12T02:30:00+10:00",
		}},
		{"a skipped midnight", one("0 0 * * 0", hour, "America/Santiago"), map[string]string{"2026-09-05T23:00:00-04:00": "2026-09-06T01:00:00-03:00"}},
		{"Lord Howe skips half an hour", one("15 2 * * 0", 10*time.Minute, "Australia/Lord_Howe"), map[string]string{
			"2026-10-04T01:00:00+10:30": "2026-10-04T02:30:00+11:00", "2026-10-04T02:39:00+11:00": open,
		}},
		{"and repeats it", one("45 1 * * 0", 10*time.Minute, "Australia/Lord_Howe"), map[string]string{
			"2026-04-05T01:50:00+11:00": open, "2026-04-05T01:50:00+10:30": "2026-04-12T01:45:00+10:30",
		}},
		{"Samoa skipped a day", one("0 12 30 12 *", hour, "Pacific/Apia"), map[string]string{"2011-12-29T12:00:00-10:00": "2011-12-31T00:00:00+14:00"}},
		{"one that overlaps itself", one("0 * * * *", 2*hour, berlin), map[string]string{"2026-10-25T02:59:00+01:00": open}},
		{"several", []inplacev1.Window{windowSpec("0 4 * * *", 2*hour, ""), windowSpec("0 3 * * *", 3*hour, berlin)}, map[string]string{
			"2026-01-10T01:00:00Z": "2026-01-10T03:00:00+01:00", "2026-01-10T03:00:00Z": open, "2026-01-10T04:30:00Z": open,
			"2026-01-10T05:30:00Z": open, "2026-01-10T06:00:00Z": "2026-01-11T03:00:00+01:00",
		}},
		{"either of both day fields", one("0 0 20 * 1", hour, ""), map[string]string{
			"2026-03-14T12:00:00Z": "2026-03-16T00:00:00Z", "2026-03-17T12:00:00Z": "2026-03-20T00:00:00Z",
		}},
		{"Sunday as 7", one("0 0 * * 3,7", hour, ""), map[string]string{"2026-03-13T12:00:00Z": "2026-03-15T00:00:00Z"}},
		{"up to 7", one("0 0 * * 6-7", hour, ""), map[string]string{"2026-03-15T00:30:00Z": open, "2026-03-15T12:00:00Z": "2026-03-21T00:00:00Z"}},
		{"steps that miss 7", one("0 0 * * 2-7/2", hour, ""), map[string]string{"2026-03-14T12:00:00Z": "2026-03-17T00:00:00Z"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := NewWithT(t)
			windows, err := rollout.ParseWindows(test.windows)
			g.Expect(err).NotTo(HaveOccurred())
			for at, want := range test.at {
				now, err := time.Parse(time.RFC3339, at)
				g.Expect(err).NotTo(HaveOccurred())
				got := open
				if until, closed := windows.Closed(now); closed {
					got = until.Format(time.RFC3339)
				}
				g.Expect(got).To(Equal(want), "at %s", at)
			}
		})
	}
}

func TestABadWindowIsRefusedByItsField(t *testing.T) {
	refused := func(spec inplacev1.Window, field string) {
		_, err := rollout.ParseWindows([]inplacev1.Window{windowSpec("0 2 * * 6", time.Hour, ""), spec})
		NewWithT(t).Expect(err).To(MatchError(HavePrefix("spec.windows[1]."+field)), "%+v", spec)
	}
	for _, schedule := range []string{
		"", "0 2 * *", "0 0 2 * * 6", "@daily", "@every 1h * * *", "TZ=UTC 0 2 * *", "60 * * * *", "0 24 * * *", "0 0 0 * *", "0 0 * 13 *", "0 0 * * 8",
		"0 0 * * 1-7/0", "0 0 * * someday", "*/0 * * * *", "5-1 * * * *", ", * * * *", "0 0 1 * ,", "0 0 30 2 *", "0 0 31 4,6 *", "- - - - -", "99999999999999999999 * * * *",
	} {
		refused(windowSpec(schedule, time.Hour, ""), "schedule")
	}
	for _, zone := range []string{"Europe/Atlantis", "Europe", "Local", "+02:00", "../UTC"} {
		refused(windowSpec("0 2 * * 6", time.Hour, zone), "timeZone")
	}
	refused(windowSpec("0 2 * * 6", 0, ""), "duration")
}

func FuzzAScheduleIsRefusedOrOpens(f *testing.F) {
	for _, schedule := range []string{"* * * * *", "0 0 29 2 ?", "59/9223372036854775807 * * * 7-7/7", "*-5 ?/3 1,31 feb 0-7"} {
		f.Add(schedule, uint32(1_861_900_000))
	}
	f.Fuzz(func(t *testing.T, schedule string, seconds uint32) {
		windows, err := rollout.ParseWindows([]inplacev1.Window{windowSpec(schedule, time.Minute, "Australia/Lord_Howe")})
		now := time.Unix(int64(seconds%3_900_000_000), 0) // From 2096 on, the next February 29 is out of the library's sight.
		if until, closed := windows.Closed(now); err == nil && closed && !until.After(now) {
			t.Errorf("%q is closed at %s until %s", schedule, now, until)
		}
	})
}

// openingsByTheClock watches a wall clock minute by minute. A window opens when the clock first gets to or past one of its times.
func openingsByTheClock(from, to time.Time, zone *time.Location, matches func(wall time.Time) bool) (openings []time.Time) {
	wall := func(moment time.Time) time.Time {
		local := moment.In(zone)
		return time.Date(local.Year(), local.Month(), local.Day(), local.Hour(), local.Minute(), 0, 0, time.UTC)
	}
	for moment, furthest := from, wall(from); moment.Before(to); moment = moment.Add(time.Minute) {
		for shown := wall(moment); furthest.Before(shown); {
			if furthest = furthest.Add(time.Minute); matches(furthest) {
				openings = append(openings, moment)
			}
		}
	}
	return openings
}

func TestWindowsAgreeWithAWatchedClock(t *testing.T) {
	const day = 24 * time.Hour
	zones := []string{"UTC", "Europe/Berlin", "Europe/Dublin", "America/New_York", "America/Santiago", "America/Nuuk", "Australia/Lord_Howe", "Pacific/Chatham", "Asia/Kathmandu", "Antarctica/Troll"}
	for seed := range uint64(200) {
		g, random := NewWithT(t), rand.New(rand.NewPCG(seed, 0))
		zone, err := time.LoadLocation(zones[random.IntN(len(zones))])
		g.Expect(err).NotTo(HaveOccurred())
		// A change of the clocks or, without one in that year, New Year.
		start := time.Date(2026+random.IntN(20), time.Month(1+random.IntN(12)), 15, 0, 0, 0, 0, zone)
		_, event := start.ZoneBounds()
		if event.Year() != start.Year() {
			event = time.Date(start.Year()+1, 1, 1, 0, 0, 0, 0, zone)
		}

		pick := func(from ...int) []int {
			random.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
			return from[:1+random.IntN(len(from))]
		}
		list := func(numbers []int) string {
			return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
		}
		minutes, hours, days := pick(0, 30, 59, random.IntN(60)), pick(23, 0, 1, 2, 3, random.IntN(24)), pick(0, 6, 7, random.IntN(7))
		duration := time.Duration(1+random.IntN([]int{20, 120, 2000}[random.IntN(3)])) * time.Minute
		spec := windowSpec(fmt.Sprintf("%s %s * * %s", list(minutes), list(hours), list(days)), duration, zone.String())
		windows, err := rollout.ParseWindows([]inplacev1.Window{spec})
		g.Expect(err).NotTo(HaveOccurred())

		openings := openingsByTheClock(event.Add(-3*day), event.Add(9*day), zone, func(wall time.Time) bool {
			return slices.Contains(minutes, wall.Minute()) && slices.Contains(hours, wall.Hour()) &&
				slices.ContainsFunc(days, func(d int) bool { return time.Weekday(d%7) == wall.Weekday() })
		})
		for now := event.Add(-day); now.Before(event.Add(day)); now = now.Add(time.Duration(1+random.IntN(20)) * 30 * time.Second) {
			next := openings[slices.IndexFunc(openings, func(opening time.Time) bool { return opening.Add(duration).After(now) })]
			if until, closed := windows.Closed(now); closed != next.After(now) || (closed && !until.Equal(next)) {
				t.Fatalf("seed %d: %+v at %s: closed is %t until %s, but by the clock it opens at %s", seed, spec, now, closed, until, next)
			}
		}
	}
}
