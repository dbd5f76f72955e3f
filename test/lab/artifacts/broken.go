package artifacts

import (
	"os"
	"path/filepath"

	"github.com/pkg/errors"
)

// BrokenPrefix starts the repositories of images whose component does not start. The API server and etcd each
// have one, under every tag of their own.
const BrokenPrefix = "broken/"

// UnknownFeatureGate is what a broken API server complains of.
const UnknownFeatureGate = "RemovedInThisRelease"

// defects are scripts that stand in a component's place. Each ends by running the real program, so that what is in
// the log are the component's own words.
var defects = map[string]string{
	"kube-apiserver": `exec /sound/kube-apiserver "$@" --feature-gates=` + UnknownFeatureGate + "=true",
	// Like a migration gone wrong, it leaves data that no version can read.
	"etcd": `yes migrated | head -c 65536 > /var/lib/etcd/member/snap/db; exec /sound/etcd "$@"`,
}

// spoil puts a component's defect before it.
func (i *image) spoil(component, scratch string) error {
	script := filepath.Join(scratch, component)
	if err := os.WriteFile(script, []byte("#!/bin/sh\n"+defects[component]+"\n"), 0o600); err != nil {
		return errors.WithStack(err)
	}
	program := "/usr/local/bin/" + component
	i.files["/sound/"+component], i.files[program] = i.files[program], script
	i.addBusybox("sh", "yes", "head")
	return nil
}
