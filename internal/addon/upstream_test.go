package addon

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/fault"
)

func TestBundlesFromUpstreamHoldTheImagesThatTheirFilesName(t *testing.T) {
	newMirror(t)
	for ref := range filesOf {
		check(Probe(t.Context(), ref))
		wantWholeBundle(t, ref, "")
	}
}

func TestAVersionThatUpstreamLacksIsBadInput(t *testing.T) {
	newMirror(t)
	for name := range catalog {
		ref := Ref{name, "8.8.8"}
		_, buildErr := build(t, ref, "")
		for _, err := range []error{buildErr, Probe(t.Context(), ref)} {
			wantBadInput(t, err, ref.String())
			wantEqual(t, true, errors.Is(err, ErrNoSuchVersion))
		}
	}
}

func TestAProbeTellsAnOutageFromBadInput(t *testing.T) {
	redirectAll(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	for ref := range filesOf {
		if err := Probe(t.Context(), ref); err == nil || errors.Is(err, fault.ErrBadInput) || !strings.Contains(err.Error(), "502") {
			t.Errorf("%s: got %v", ref, err)
		}
	}
}

func TestBadDownloadsAreRejected(t *testing.T) {
	m := newMirror(t)
	rejected := func(ref Ref, phrase string) {
		t.Helper()
		_, err := build(t, ref, "")
		wantBadInput(t, err, phrase)
	}
	m.publish(longhornSite, "longhorn-1.99.1.tgz", packChart("longhorn", "1.99.1", "", map[string]string{}))
	rejected(longhornRef, "longhorn-1.99.1.tgz is corrupt")
	m.publish(longhornSite, "index.yaml", []byte("<html>Sign in</html>"))
	rejected(longhornRef, "is not the index of a chart repository")
	m.publishIndex(rookSite, m.entry(rookSite, "rook-ceph", "v1.99.2", packChart("rook-ceph", "v1.99.2", "", map[string]string{})))
	rejected(rookRef, "does not depend on ceph-csi-operator")
	m.publish(postgresSite, "v1.99.0/cnpg-1.99.0.yaml", nil)
	rejected(postgresRef, "names no container image")
	t.Setenv(localPathSite.variable, "ftp://"+strings.TrimPrefix(m.url, "http://"))
	rejected(localPathRef, localPathSite.variable+" must be")
}

func TestAMirrorsPasswordGoesToItAloneAndIntoNoError(t *testing.T) {
	m := newMirror(t)
	files := http.FileServer(http.Dir(m.dir))
	guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		files.ServeHTTP(w, r)
	}))
	defer guarded.Close()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wantEqual(t, "", r.Header.Get("Authorization"))
		files.ServeHTTP(w, r)
	}))
	defer other.Close()
	below := "/" + longhornSite.variable
	t.Setenv(longhornSite.variable, strings.Replace(guarded.URL, "//", "//user:secret@", 1)+below)

	entry := m.entry(longhornSite, "longhorn", "1.99.1", filesOf[longhornRef][LonghornChart])
	for _, base := range []string{"", guarded.URL + below + "/", other.URL + below + "/"} {
		m.publishIndex(longhornSite, strings.Replace(entry, `urls: ["`, `urls: ["`+base, 1))
		wantWholeBundle(t, longhornRef, "")
	}
	m.publishIndex(longhornSite, entry)
	m.publish(longhornSite, "longhorn-1.99.1.tgz", nil)
	for _, version := range []string{"1.99.1", "8.8.8"} {
		_, err := build(t, Ref{Longhorn, version}, "")
		wantBadInput(t, err, "user:xxxxx@")
		wantEqual(t, false, strings.Contains(err.Error(), "secret"))
	}
}
