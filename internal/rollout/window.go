package rollout

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The manager's image has no zone files.

	"github.com/pkg/errors"
	"github.com/robfig/cron/v3"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// maxShift is more than any zone has ever moved its clocks at once.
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
		if len(strings.Fields(spec.Schedule)) != 5 {
			return nil, errors.Errorf("%s.schedule %q is not cron's five fields", field, spec.Schedule)
		}
		schedule, err := cron.ParseStandard("CRON_TZ=UTC " + spec.Schedule)
		if err != nil {
			return nil, errors.Wrapf(err, "%s.schedule %q cannot be read", field, spec.Schedule)
		}
		if schedule.Next(time.Unix(0, 0)).IsZero() {
			return nil, errors.Errorf("%s.schedule %q names a day that does not exist", field, spec.Schedule)
		}
		zone, err := time.LoadLocation(spec.TimeZone)
		if err != nil || zone == time.Local {
			return nil, errors.Errorf("%s.timeZone %q is not the IANA name of a zone, such as Europe/Berlin", field, spec.TimeZone)
		}
		windows = append(windows, window{schedule: schedule, zone: zone, duration: spec.Duration.Duration})
	}
	return windows, nil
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
	_, offset := moment.In(w.zone).Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// firstShows returns when the zone's clocks first show that reading, or jump past it.
func (w window) firstShows(reading time.Time) time.Time {
	for from := reading.Add(-maxShift).In(w.zone); ; {
		moment := from.Add(max(reading.Sub(w.reading(from)), 0))
		_, change := from.ZoneBounds()
		if change.IsZero() || moment.Before(change) {
			return moment
		}
		from = change
	}
}
