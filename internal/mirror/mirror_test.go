package mirror

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	sourcelists "github.com/cluster-api-inplace/cluster-api-inplace/internal/source"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/source/web"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

const kubelet = "v1.34.3/bin/linux/amd64/kubelet"

var v = version.MustParse

// content is a file's at the source. Its kubeadm lists one image, made of its arguments.
func content(name string) []byte {
	return fmt.Appendf(nil, "#!/bin/sh\n# %s\necho \"${5#*=}/etcd:${4#*=}\"\n", name)
}

func sum(name string) string { return fmt.Sprintf("%x", sha256.Sum256(content(name))) }

type rig struct {
	*WithT
	Options
	from *source

	mutex sync.Mutex
	// requests have the name and the range of each.
	requests []string
	// faults each answer one request for that name.
	faults map[string][]http.HandlerFunc
}

func newRig(t *testing.T) *rig {
	r := &rig{WithT: NewWithT(t), faults: map[string][]http.HandlerFunc{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.Options = Options{Source: server.URL + "/release/", Directory: filepath.Join(t.TempDir(), "mirror"), Versions: []version.Version{v("1.34.3")}}
	r.from, _ = newSource(r.Source, nil)
	r.from.pause = 0
	return r
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	name := strings.TrimPrefix(request.URL.Path, "/release/")
	r.mutex.Lock()
	r.requests = append(r.requests, strings.TrimSpace(name+" "+request.Header.Get("Range")))
	faults := r.faults[name]
	r.faults[name] = faults[min(1, len(faults)):]
	r.mutex.Unlock()

	binary, isChecksum := strings.CutSuffix(name, checksumSuffix)
	switch minor, isList := strings.CutPrefix(strings.TrimSuffix(name, ".txt"), "stable-"); {
	case len(faults) > 0:
		faults[0](w, request)
	case isList:
		fmt.Fprintf(w, "v%s.7\n", minor)
	case isChecksum:
		fmt.Fprintf(w, "%s  %s\n", sum(binary), path.Base(binary))
	default:
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(content(name)))
	}
}

func (r *rig) fail(name string, faults ...http.HandlerFunc) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.faults[name] = faults
}

// requested returns the requests since the last call.
func (r *rig) requested() (requests []string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	requests, r.requests = r.requests, nil
	return requests
}

func (r *rig) run() (Result, error) { return run(context.Background(), r.from, r.Options) }

func (r *rig) mustRun() Result {
	result, err := r.run()
	r.ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return result
}

func (r *rig) path(name string) string { return filepath.Join(r.Directory, name) }

func (r *rig) files() (names []string) {
	_ = fs.WalkDir(os.DirFS(r.Directory), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return names
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func body(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func always(fault http.HandlerFunc) []http.HandlerFunc {
	return slices.Repeat([]http.HandlerFunc{fault}, attempts)
}

// cutShort sends the kubelet's first ten bytes.
func cutShort(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", fmt.Sprint(len(content(kubelet))))
	_, _ = w.Write(content(kubelet)[:10])
}

func TestTheDirectoryIsASource(t *testing.T) {
	r := newRig(t)
	r.Versions, r.Architectures = []version.Version{v("1.34.3"), v("1.33.4"), v("1.34.0"), v("1.35.0-rc.1"), v("1.34.3")}, []string{"arm64", "amd64"}
	result := r.mustRun()

	r.Expect(result.Releases).To(HaveExactElements(HaveField("Version", "v1.33.4"), HaveField("Version", "v1.34.0"), HaveField("Version", "v1.34.3"), HaveField("Version", "v1.35.0-rc.1")))
	r.Expect(result.Lists).To(Equal([]string{"stable-1.33.txt", "stable-1.34.txt"}))
	r.Expect(result.Releases[2].Files).To(ContainElement(File{Path: kubelet, Size: int64(len(content(kubelet))), SHA256: sum(kubelet)}))
	r.Expect(r.files()).To(HaveLen(4*2*3*2 + 2))

	copied := httptest.NewServer(http.FileServer(http.Dir(r.Directory)))
	defer copied.Close()
	lists, _ := sourcelists.NewLists([]string{copied.URL})
	r.Expect(lists.Newest(t.Context(), job.Source{URL: copied.URL}, v("1.34.0"))).To(Equal(v("1.34.3")))
	r.Expect(Run(t.Context(), Options{Source: copied.URL, Directory: t.TempDir(), Versions: r.Versions, Architectures: r.Architectures})).To(Equal(result))
}

func TestAnotherRunDownloadsOnlyWhatIsDamagedOrNew(t *testing.T) {
	r := newRig(t)
	r.mustRun()
	r.Expect(os.WriteFile(r.path(kubelet), []byte("damaged"), 0o755)).To(Succeed())
	r.requested()

	r.mustRun()
	r.Expect(slices.DeleteFunc(r.requested(), func(name string) bool {
		return strings.HasSuffix(name, checksumSuffix) || strings.HasSuffix(name, "kubeadm")
	})).To(Equal([]string{kubelet}))
	r.Expect(os.ReadFile(r.path(kubelet))).To(Equal(content(kubelet)))

	r.Versions = []version.Version{v("1.34.0")}
	r.mustRun()
	r.Expect(os.ReadFile(r.path("stable-1.34.txt"))).To(BeEquivalentTo("v1.34.3"))
}

func TestAnInterruptedDownloadGoesOnWhereItStopped(t *testing.T) {
	r := newRig(t)
	r.fail(kubelet, cutShort, status(http.StatusForbidden))
	r.Expect(r.run()).Error().To(MatchError(HaveSuffix(kubelet + ": 403 Forbidden")))
	r.Expect(r.path(kubelet)).NotTo(BeAnExistingFile())
	r.Expect(r.path("stable-1.34.txt")).NotTo(BeAnExistingFile())
	r.requested()

	r.mustRun()
	r.Expect(r.requested()).To(And(ContainElement(kubelet+" bytes=10-"), Not(ContainElement(kubelet))))
	r.Expect(os.ReadFile(r.path(kubelet))).To(Equal(content(kubelet)))
	r.Expect(r.files()).To(HaveLen(3*2 + 1))
}

func TestWhatMayPassIsTriedAgain(t *testing.T) {
	whole := string(content(kubelet))
	for name, faults := range map[string][]http.HandlerFunc{
		"a busy server":           {status(http.StatusTooManyRequests), status(http.StatusServiceUnavailable)},
		"a server without ranges": {cutShort, body(whole)},
		"a wrong file":            {body("wrong")},
		"a wrong rest":            {cutShort, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "wrong", http.StatusPartialContent) }},
		"a rest that is refused":  {cutShort, status(http.StatusRequestedRangeNotSatisfiable)},
		"a redirect":              {func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.fail(kubelet, faults...)
			r.mustRun()
			r.Expect(os.ReadFile(r.path(kubelet))).To(Equal(content(kubelet)))
		})
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	r := newRig(t)
	r.from.stall = 20 * time.Millisecond
	r.fail(kubelet, always(func(w http.ResponseWriter, request *http.Request) {
		cutShort(w, request)
		_ = http.NewResponseController(w).Flush()
		<-request.Context().Done()
	})...)
	r.Expect(r.from.copy(t.Context(), kubelet, sum(kubelet), r.Directory)).Error().To(MatchError(errStalled))
}

func TestNothingUnverifiedGetsItsName(t *testing.T) {
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<12))
		}
	}
	for want, test := range map[string]struct {
		name   string
		faults []http.HandlerFunc
	}{
		"but its .sha256 says " + sum(kubelet):        {kubelet, always(body("wrong"))},
		"kubelet: 404 Not Found":                      {kubelet, always(status(http.StatusNotFound))},
		"kubelet: 503 Service Unavailable":            {kubelet, always(status(http.StatusServiceUnavailable))},
		"kubelet.sha256: 404 Not Found. Check":        {kubelet + checksumSuffix, always(status(http.StatusNotFound))},
		"kubelet.sha256 does not hold a SHA-256":      {kubelet + checksumSuffix, always(body("<html>"))},
		"kubelet: it is larger than the limit":        {kubelet, always(endless)},
		"amd64/kubelet: it is larger than the limit ": {kubelet, always(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "1073741825") })},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			r.from.maxBytes = 1 << 16
			r.fail(test.name, test.faults...)
			r.Expect(r.run()).Error().To(MatchError(ContainSubstring(want)))
			r.Expect(r.files()).To(HaveEach(ContainSubstring("kubeadm")))
		})
	}
}

func TestASourceThatGoesBadCostsOnlyDamagedFiles(t *testing.T) {
	r := newRig(t)
	r.mustRun()
	r.fail(kubelet+checksumSuffix, body(sum("another")))
	r.Expect(r.run()).Error().To(MatchError(ContainSubstring("it has the checksum " + sum(kubelet))))
	r.Expect(os.ReadFile(r.path(kubelet))).To(Equal(content(kubelet)))

	r.Expect(os.WriteFile(r.path(kubelet), []byte("damaged"), 0o755)).To(Succeed())
	r.fail(kubelet, status(http.StatusNotFound))
	r.Expect(r.run()).Error().To(MatchError(errNotFound))
	r.Expect(r.path(kubelet)).NotTo(BeAnExistingFile())
}

func TestALoginIsSentAndNotShown(t *testing.T) {
	r := newRig(t)
	r.Source = strings.Replace(r.Source, "//", "//ops:secret@", 1) + "?signature=secret"
	r.fail(kubelet, func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password == "secret" {
			w.WriteHeader(http.StatusGone)
		}
	})
	r.Expect(Run(t.Context(), r.Options)).Error().To(MatchError(And(HaveSuffix("410 Gone"), Not(ContainSubstring("secret")))))
}

func TestARedirectMayNotGiveUpTLS(t *testing.T) {
	r := newRig(t)
	secure := httptest.NewTLSServer(http.RedirectHandler(r.Source+kubelet, http.StatusFound))
	defer secure.Close()
	r.from, _ = newSource(secure.URL, nil)
	r.from.client.Transport = secure.Client().Transport
	r.Expect(r.run()).Error().To(MatchError(web.ErrBadRedirect))
}

func pinned() *inplacev1.ReleaseCatalog {
	listed := inplacev1.Release{Version: "v1.34.3+vendor.1", Artifacts: inplacev1.Artifacts{ArtifactVersion: "v1.34.3", Checksums: map[string]inplacev1.SHA256{}}}
	for _, binary := range binaries {
		listed.Checksums["amd64/"+binary] = inplacev1.SHA256(strings.ToUpper(sum("v1.34.3/bin/linux/amd64/" + binary)))
	}
	catalog := &inplacev1.ReleaseCatalog{Spec: inplacev1.ReleaseCatalogSpec{Releases: []inplacev1.Release{listed, {Version: "v1.33.2"}}}}
	catalog.Name = "approved"
	return catalog
}

func TestACatalogGivesChecksumsAndPaths(t *testing.T) {
	r := newRig(t)
	r.Catalog, r.Versions = pinned(), []version.Version{v("1.34.3+vendor.1")}
	r.Expect(r.mustRun().Lists).To(BeEmpty())
	r.Expect(r.requested()).NotTo(ContainElement(HaveSuffix(checksumSuffix)))
	r.Expect(os.ReadFile(r.path(kubelet + checksumSuffix))).To(BeEquivalentTo(sum(kubelet)))

	r.Catalog.Spec.Releases[0].Checksums["amd64/kubelet"] = inplacev1.SHA256(sum("another"))
	r.Expect(r.run()).Error().To(MatchError(ContainSubstring("but the catalog says")))
}

func TestBadOptionsDownloadNothing(t *testing.T) {
	vendors := []version.Version{v("1.34.3+vendor.1")}
	for want, change := range map[string]func(*Options){
		"not an https or http URL":         func(o *Options) { o.Source = "/srv/release" },
		"at least one version":             func(o *Options) { o.Versions = nil },
		`"x86_64" is no architecture`:      func(o *Options) { o.Architectures = []string{"x86_64"} },
		"is not an image repository":       func(o *Options) { o.ImageRepository = "https://registry.example" },
		"does not list v1.34.3":            func(o *Options) { o.Catalog = pinned() },
		"no SHA-256 sum for arm64/kubeadm": func(o *Options) { o.Catalog, o.Versions, o.Architectures = pinned(), vendors, architectures },
		`the artifactVersion "../v1.34.3"`: func(o *Options) {
			o.Catalog, o.Versions = pinned(), vendors
			o.Catalog.Spec.Releases[0].ArtifactVersion = "../v1.34.3"
		},
	} {
		r := newRig(t)
		change(&r.Options)
		r.Expect(Run(t.Context(), r.Options)).Error().To(MatchError(ContainSubstring(want)))
		r.Expect(r.requested()).To(BeEmpty())
	}
}

func TestKubeadmListsTheImagesForEitherArchitecture(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("kubeadm runs only on Linux")
	}
	for _, architecture := range architectures {
		r := newRig(t)
		r.Architectures, r.ImageRepository = []string{architecture}, "registry.example:5000/k8s"
		r.Expect(r.mustRun().Releases[0]).To(And(HaveField("Images", ConsistOf("registry.example:5000/k8s/etcd:v1.34.3")), HaveField("Warning", "")))
		r.Expect(r.files()).To(HaveLen(3*2 + 1))
	}
}

func TestImagesThatOnlyKubeadmKnowsAreSaidToBeMissing(t *testing.T) {
	r := newRig(t)
	r.Versions = []version.Version{v("1.34.3+vendor.1")}
	kubeadm, program := "v1.34.3+vendor.1/bin/linux/"+runtime.GOARCH+"/kubeadm", "for another system"
	r.fail(kubeadm, body(program))
	r.fail(kubeadm+checksumSuffix, body(fmt.Sprintf("%x", sha256.Sum256([]byte(program)))))

	copied := r.mustRun().Releases[0]
	r.Expect(copied.Images).To(And(HaveLen(4), ContainElement("registry.k8s.io/kube-proxy:v1.34.3_vendor.1")))
	r.Expect(copied.Warning).To(And(ContainSubstring("coredns, pause and etcd"), ContainSubstring("kubeadm config images list --kubernetes-version=v1.34.3+vendor.1")))
}

func TestTheCatalogsCoreDNSIsAmongTheImages(t *testing.T) {
	for want, test := range map[string]struct{ listed, ofDNS, ofCluster string }{
		"registry.k8s.io/coredns/coredns:v1.12.4": {},
		"cluster.example/k8s/coredns:v1.12.4":     {ofCluster: "cluster.example/k8s"},
		"dns.example/k8s/coredns:v1.12.4":         {ofDNS: "dns.example/k8s", ofCluster: "cluster.example/k8s"},
		"listed.example/k8s/coredns:v1.12.4":      {"listed.example/k8s", "dns.example/k8s", "cluster.example/k8s"},
	} {
		r := newRig(t)
		r.Catalog, r.CoreDNSRepository, r.ImageRepository = &inplacev1.ReleaseCatalog{}, test.ofDNS, test.ofCluster
		r.Catalog.Spec.Releases = []inplacev1.Release{{Version: "v1.34.3", CoreDNS: &inplacev1.CoreDNS{ImageRepository: test.listed, ImageTag: "v1.12.4"}}}
		r.Expect(r.mustRun().Releases[0].Images).To(ContainElement(want))
	}
}

func TestPaths(t *testing.T) {
	for _, test := range []struct {
		from, to, via string
		catalog       *inplacev1.ReleaseCatalog
		want          string
	}{
		{"v1.30.3", "1.34", "", nil, "[v1.31.7 v1.32.7 v1.33.7 v1.34.7]"},
		{"1.31", "v1.34.3", "v1.33.1 v1.30.2", nil, "[v1.32.7 v1.33.1 v1.34.3]"},
		{"", "v1.34.3", "1.32", nil, "[v1.32.7 v1.34.3]"},
		{"v1.34.3", "v1.34.3", "", nil, "[v1.34.3]"},
		{"v1.32.0", "1.34", "", pinned(), "[v1.33.2 v1.34.3+vendor.1]"},
		{"v1.31.0", "1.34", "", pinned(), "lists no release of v1.32"},
		{"v1.27.0", "v1.29.0", "", nil, "does not tell the newest patch of v1.28"},
		{"v1.34.3", "1.36", "", nil, "stable-1.35.txt names no version of that minor"},
		{"v1.34.3", "v1.33.4", "", nil, "would be a downgrade"},
		{"v1.20.0", "v1.34.3", "", nil, "at most 10 minors"},
		{"old", "v1.34.3", "", nil, `"old" is not a full Kubernetes version`},
	} {
		r := newRig(t)
		r.Catalog = test.catalog
		r.fail("stable-1.28.txt", status(http.StatusNotFound))
		r.fail("stable-1.35.txt", body("v1.34.3"))
		stops, err := Path(t.Context(), r.Options, test.from, test.to, strings.Fields(test.via))
		r.Expect(fmt.Sprint(stops, err)).To(ContainSubstring(test.want))
	}
}
