package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// fullSchedule starts with OneRestart, so that cold caches count against it and not against the baseline.
// It ends with Stock, on which no target for speed depends.
var fullSchedule = []struct {
	Entry
	runs int
}{
	{Entry{Large, OneRestart}, 3},
	{Entry{Large, Manual}, 1},
	{Entry{Small, OneRestart}, 1},
	{Entry{Small, Manual}, 1},
	{Entry{Small, OneRestartByPod}, 1},
	{Entry{Small, Stock}, 1},
	{Entry{Large, Stock}, 1},
}

// Schedule returns the runs to make, in order. The lists are separated by commas, and an empty one selects all.
// Unless it is zero, runs replaces the usual number of runs of each contender on each shape.
func Schedule(shapeList, contenderList string, runs int) ([]Entry, error) {
	if runs < 0 {
		return nil, errors.Errorf("the number of runs is %d; give at least 1", runs)
	}
	chosenShapes, err := choose("shape", shapeList, shapes, Shape.String)
	if err != nil {
		return nil, err
	}
	chosenContenders, err := choose("contender", contenderList, contenders, func(c Contender) string { return string(c) })
	if err != nil {
		return nil, err
	}
	var schedule []Entry
	for _, row := range fullSchedule {
		if slices.Contains(chosenShapes, row.Shape) && slices.Contains(chosenContenders, row.Contender) {
			schedule = append(schedule, slices.Repeat([]Entry{row.Entry}, cmp.Or(runs, row.runs))...)
		}
	}
	if len(schedule) == 0 {
		return nil, errors.Errorf("%s does not run on %s; choose another shape", contenderList, shapeList)
	}
	return schedule, nil
}

func choose[T any](what, list string, all []T, nameOf func(T) string) ([]T, error) {
	if list == "" {
		return all, nil
	}
	names := each(all, nameOf)
	var chosen []T
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, errors.Errorf("there is no %s %q; choose from %s", what, name, strings.Join(names, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
