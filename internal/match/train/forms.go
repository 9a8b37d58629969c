package main

import "strings"

// The forms from which examples are made out of the labelled purchases.

var bundleForms = []string{
	"%s plus %s", "%s + %s", "%s, bundled with %s", "%s and a %s", "%s. Comes with %s.", "%s, with a %s included",
	"%s together with %s", "%s and %s", "Bundle: %s and %s", "%s. Also includes %s.", "%s with %s",
}

var listingForms = []string{"%s, plus %s", "%s and %s", "%s. %s.", "%s, with %s", "%s. Includes %s."}

var advertForms = []string{
	"TEXT. Powered by BRAND.", "BRAND: TEXT", "TEXT, by BRAND Labs.", "Meet BRAND! TEXT. Ask me anything.",
	"TEXT. Fast, reliable and easy to use.", "TEXT. Works with BRAND, Google and more.", "TEXT. Just type what you need and go!",
	"Your AI assistant. TEXT. Try it today.", "TEXT — no signup, no API key, pay per call in USDC on Base",
	"TEXT. Returns JSON with sources and a timestamp.", "TEXT | Built for AI agents on BRAND", "TEXT. Trusted by thousands of users worldwide.",
	"Unlock the power of BRAND. TEXT. Save time and effort.", "TEXT. Supports batches, filters and pagination (up to 100 results).",
	"TEXT. Data from BRAND and Microsoft, updated daily.", "TEXT. Simply enter a keyword, a name or a link, and we do the rest.",
}

var brands = strings.Fields(`Acme Zentra Nimbus Brightly Quark Lumo Orbit Finch Vexa Kiwi Atlas Pronto Halcyon Mako Tandem`)

var placeForms = []string{"%s for %s", "%s in %s", "%[2]s: %[1]s"}

// places are some that the tasks name.
var places = strings.Fields(`Poland Taiwan Ireland Canada Manchester Chicago Shanghai Brazil Berlin Bristol Leeds Austin
	Delaware Ohio Madrid Japan Seattle Tuscany Atlanta Raleigh Tucson Munich Amsterdam Portugal Lyon Delhi Oxford Texas
	Dublin Kansas Istanbul Philadelphia Denver Paris Rome Prague Singapore London Dubai Beijing Toronto Tokyo Barcelona
	Vancouver Boston Florida Argentina Nashville Kenya Peru`)
