package clusterfile_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func TestEveryAddressFormExpands(t *testing.T) {
	for list, want := range map[string]string{
		"":                            "[]",
		" 10.0.0.1 , 10.0.0.2:2222, ": "[10.0.0.1:0 10.0.0.2:2222]",
		"fd00::1,[fd00::2]:22":        "[[fd00::1]:0 [fd00::2]:22]",
		"127.0.0.1":                   "[127.0.0.1:0]",
		"10.0.0.255 - 10.0.1.0":       "[10.0.0.255:0 10.0.1.0:0]",
		"10.0.0.0/30":                 "[10.0.0.1:0 10.0.0.2:0]",
		"10.0.0.0/31":                 "[10.0.0.0:0 10.0.0.1:0]",
		"10.0.0.7/32":                 "[10.0.0.7:0]",
		"fd00::/126":                  "[[fd00::1]:0 [fd00::2]:0]",
	} {
		if got, err := clusterfile.ParseAddresses(list); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q gave %v, %v; want %s", list, got, err, want)
		}
	}
}

func TestBadAddressesNameTheirCause(t *testing.T) {
	for list, want := range map[string]string{
		"10.0.0.256":              "not an address",
		"10.0.0.01":               "not an address",
		"10.0.0.1:0":              "not an address",
		"10.0.0.1:65536":          "not an address",
		"10.0.0.1-9":              "not an address",
		"fe80::1%eth0":            "not an address",
		"10.0.0.9-10.0.0.1":       "ends before it starts",
		"10.0.0.1-fd00::1":        "mixes IPv4 and IPv6",
		"10.0.0.5/24":             "write 10.0.0.5 for one host or 10.0.0.0/24",
		"224.0.0.1":               "multicast",
		"255.255.255.255":         "broadcast",
		"::":                      "unspecified",
		"10.0.0.1,10.0.0.1:22":    "listed twice",
		"::/0":                    "at most 5000",
		"10.0.0.0/20,10.1.0.0/20": "at most 5000",
	} {
		if _, err := clusterfile.ParseAddresses(list); !errors.Is(err, fault.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", list, err, want)
		}
	}
}

func drawIP(t *rapid.T) netip.Addr {
	size := rapid.SampledFrom([]int{4, 16}).Draw(t, "size")
	octets := rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "octets")
	octets[0] = 32
	ip, _ := netip.AddrFromSlice(octets)
	return ip
}

func TestARangeIsEveryAddressBetweenItsEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []netip.AddrPort
		ip := drawIP(t)
		for range rapid.OneOf(rapid.IntRange(1, 600), rapid.IntRange(4999, 5002)).Draw(t, "count") {
			want = append(want, netip.AddrPortFrom(ip, 0))
			ip = ip.Next()
		}
		got, err := clusterfile.ParseAddresses(fmt.Sprintf("%s-%s", want[0].Addr(), ip.Prev()))
		if tooMany := len(want) > 5000; tooMany != (err != nil) || !tooMany && !slices.Equal(got, want) {
			t.Fatalf("got %d addresses, %v; want %d", len(got), err, len(want))
		}
	})
}

func TestABlockIsAllButItsFirstAndLastAddress(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ip, bits := drawIP(t), rapid.IntRange(2, 12).Draw(t, "bits")
		block := netip.PrefixFrom(ip, ip.BitLen()-bits).Masked()
		got, err := clusterfile.ParseAddresses(block.String())
		if err != nil || len(got) != 1<<bits-2 || got[0].Addr() != block.Addr().Next() || !block.Contains(got[len(got)-1].Addr().Next()) {
			t.Fatalf("%s gave %d addresses, %v", block, len(got), err)
		}
	})
}
