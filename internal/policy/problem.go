package policy

import (
	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/plan"
)

// Problem is an error that a person has to correct.
type Problem struct{ plan.Finding }

func (p *Problem) Error() string { return p.String() }

func problem(check, object, message string) error {
	return &Problem{plan.Finding{Severity: plan.Error, Check: check, Object: object, Message: message}}
}

// AsFinding returns the finding of an error that is a Problem.
func AsFinding(err error) (plan.Finding, bool) {
	var p *Problem
	if !errors.As(err, &p) {
		return plan.Finding{}, false
	}
	return p.Finding, true
}
