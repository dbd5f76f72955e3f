package rollout

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"
	_ "time/tzdata" // The manager's image has no zone files.

	"github.com/pkg/errors"
	"github.com/robfig/cron/v3"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// maxShift is more than any zone is ahead of UTC or behind it, and less than half the time between two changes of its clocks.
const maxShift = 25 * time.Hour

// Windows are the spans in which machines may start. With none, that is always.
type Windows []window

type window struct {
	// schedule is in UTC, which stands for a clock that is never changed. The library would leave out an opening in
	// the hour that a zone skips, and open twice in the hour that it repeats.
	schedule cron.Schedule
	zone     *time.Location
	duration time.Duration
}

// ParseWindows reads a policy's windows. Its error names the field.
func ParseWindows(specs []inplacev1.Window) (Windows, error) {
	var windows Windows
	for i, spec := range specs {
		field := fmt.Sprintf("spec.windows[%d]", i)
		schedule, err := parseSchedule(spec.Schedule)
		if err != nil {
			return nil, errors.Errorf("%s.schedule %q %v", field, spec.Schedule, err)
		}
		if spec.Duration.Duration < time.Minute { // Saved objects have not passed admission.
			return nil, errors.Errorf("%s.duration is less than a minute", field)
		}
		zone, err := time.LoadLocation(spec.TimeZone)
		if err != nil || zone == time.Local {
			return nil, errors.Errorf("%s.timeZone %q is not the IANA name of a zone, such as Europe/Berlin", field, spec.TimeZone)
		}
		windows = append(windows, window{schedule: schedule, zone: zone, duration: spec.Duration.Duration})
	}
	return windows, nil
}

func parseSchedule(text string) (cron.Schedule, error) {
	fields := strings.Fields(text)
	if len(fields) != 5 {
		return nil, errors.New("is not cron's five fields")
	}
	// The library takes a lone comma for an empty list, and would search it minute by minute for five years.
	if slices.Contains(strings.Split(strings.Join(fields, ","), ","), "") {
		return nil, errors.New("has a stray comma")
	}
	weekdays := strings.Split(fields[4], ",")
	for i := range weekdays {
		weekdays[i] = withSundayAsZero(weekdays[i])
	}
	fields[4] = strings.Join(weekdays, ",")

	schedule, err := cron.ParseStandard("CRON_TZ=UTC " + strings.Join(fields, " "))
	if err != nil {
		return nil, errors.Wrap(err, "cannot be read")
	}
	if schedule.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("names a day that does not exist")
	}
	return schedule, nil
}

var upToSeven = regexp.MustCompile(`^([0-7])-7(?:/([1-7]))?$`)

// withSundayAsZero rewrites an entry of the days of the week that ends in 7, which crontabs allow and the library does not.
func withSundayAsZero(entry string) string {
	match := upToSeven.FindStringSubmatch(entry)
	switch {
	case entry == "7":
		return "0"
	case match == nil:
		return entry
	}
	var days []string
	for day, step := match[1][0]-'0', cmp.Or(match[2], "1")[0]-'0'; day <= 7; day += step {
		days = append(days, fmt.Sprint(day%7))
	}
	return strings.Join(days, ",")
}

// Closed reports whether no window is open and, if so, when the next one opens.
func (windows Windows) Closed(now time.Time) (until time.Time, closed bool) {
	for _, w := range windows {
		switch opening := w.opensAfter(now.Add(-w.duration)); {
		case opening.IsZero():
		case !opening.After(now):
			return time.Time{}, false
		case until.IsZero() || opening.Before(until):
			until = opening
		}
	}
	return until, len(windows) > 0
}

// NextOpening puts the time that Closed has returned into a sentence.
func NextOpening(until time.Time) string {
	if until.IsZero() {
		return "None opens within five years."
	}
	return "The next opens at " + until.Format("2006-01-02 15:04 MST") + "."
}

// opensAfter returns the first opening after that moment, in the window's zone. It is zero if none is in sight.
func (w window) opensAfter(moment time.Time) time.Time {
	for reading := w.schedule.Next(w.reading(moment)); !reading.IsZero(); reading = w.schedule.Next(reading) {
		if opening := w.firstShows(reading); opening.After(moment) {
			return opening.In(w.zone)
		}
	}
	return time.Time{}
}

// reading returns what the zone's clocks show at that moment, as a time in UTC.
func (w window) reading(moment time.Time) time.Time {
	return moment.UTC().Add(w.offset(moment))
}

func (w window) offset(moment time.Time) time.Duration {
	_, seconds := moment.In(w.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// firstShows returns when the zone's clocks first show that reading, or jump past it. It does without ZoneBounds,
// which on the last day of a leap year gives an end that has passed.
func (w window) firstShows(reading time.Time) time.Time {
	var (
		byOldOffset = reading.Add(-w.offset(reading.Add(-maxShift)))
		byNewOffset = reading.Add(-w.offset(reading.Add(maxShift)))
	)
	switch {
	case w.reading(byOldOffset).Equal(reading):
		return byOldOffset
	case w.reading(byNewOffset).Equal(reading):
		return byNewOffset
	}
	after := func(seconds int) time.Time { return byNewOffset.Add(time.Duration(seconds) * time.Second) }
	return after(sort.Search(int(byOldOffset.Sub(byNewOffset).Seconds()), func(i int) bool { return w.reading(after(i)).After(reading) }))
}
