package job

import "testing"

func TestPackageIsANameAndNothingElse(t *testing.T) {
	for valid, names := range map[bool][]string{
		true:  {"g++", "libstdc++6", "python3.11", "NetworkManager", "mod_ssl", "linux-image-6.1.0-18-amd64", "tool=1:2.0~rc1+deb12u1-3"},
		false: {"", "-y", "--allow-unauthenticated", "tool-", "tool=1.0-", "tool=1.0+", "tool=", "linux-*", "^linux", "?installed", "@core", "./a", "a.rpm", "a.deb", "a/sid", "a b", "a;b", "$(a)", "ab\n"},
	} {
		for _, name := range names {
			if err := (&OperatingSystem{Packages: []string{name}}).validate(); (err == nil) != valid {
				t.Errorf("%q: got %v, want valid = %t", name, err, valid)
			}
		}
	}
}
