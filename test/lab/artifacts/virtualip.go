package artifacts

import (
	"strings"

	"github.com/pkg/errors"
)

// VirtualIPImage holds the lab's stand-in for kube-vip.
const VirtualIPImage = Registry + "/lab/virtual-ip:dev"

// AddVirtualIPImage writes an image of the given program to dir, and adds it as VirtualIPImage.
func (n *Nodes) AddVirtualIPImage(dir, program string) error {
	image := newImage(n.RootFS)
	image.entrypoint = "/virtual-ip"
	image.files[image.entrypoint] = program
	if err := image.write(dir); err != nil {
		return errors.Wrap(err, "making the virtual IP's image")
	}
	n.Images[strings.TrimPrefix(VirtualIPImage, Registry+"/")] = dir
	return nil
}

// Has says whether the lab's registry serves an image.
func (n *Nodes) Has(reference string) bool {
	return n.Images[strings.TrimPrefix(reference, Registry+"/")] != ""
}
