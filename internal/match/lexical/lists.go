package lexical

import "strings"

// englishGrammar holds function words. They are compared whole, since their
// stems collide with real words.
var englishGrammar = wholeWords(`
	a about above across after again against all along also am an and another any anyone anything are aren around as at
	be because been before being below between both but by can could couldn did didn do does doesn doing don done down
	during each either else etc even ever every everything few for from further had has have having he her here hers him
	his how however if in including includes include inside into is isn it its itself just let like ll many may me might
	more most much must my myself need needs needed neither never no nor not now of off on once one only onto or other
	others our ours out over own per please plus re same shall she should since so some someone something such than that
	the their theirs them then there these they this those through to together too under until up upon us ve very via
	want wants was wasn we well were what whatever when where whether which while who whom whose why will with within
	without won would you your yours yourself hi hello hey thanks thank kindly two three four five six seven eight nine ten`)

// otherGrammar holds the commonest function words of Spanish, Portuguese,
// French, Italian, German and Dutch.
var otherGrammar = wholeWords(`
	el la los las un una unos unas del al de en por para con sin que mi mis tu su sus es lo se como
	os um uma da das dos na nas em com sem meu minha ao
	le les une des du au aux et ou pour avec sans dans sur mon ma mes notre nos votre vos est pas ne qui
	il gli di della dei delle nel nella senza mio mia che
	der die den dem ein eine einen einem einer und oder mit ohne von vom für im zu zum zur auf aus bei nach ab ist
	nicht kein keine keinen mein meine meinen unser unsere unseren
	het een van voor met zonder naar mijn onze geen`)

// plumbing holds the words that any paid service uses of itself.
var plumbing = stemsOf(`
	api apis endpoint service access premium paid pay payment subscription resource request response call
	get post put fetch retrieve return provide provider give use using used data dataset info information content list
	result detail item id json http https www url uri rest rpc mcp sse tool agent protected exclusive basic standard pro
	full complete comprehensive advanced simple easy quick fast instant powered powerful official best new latest current
	live real time realtime specific specified given available based via default public query lookup param version
	test demo example sample index main app usdc fee required unlock feed help tell find show make able
	hourly daily weekly monthly annual yearly hour minute month plan tier unlimited bulk database platform mb gb tb`)

// routing holds the words that say nothing in a URL, though they do in a description.
var routing = stemsOf(`
	buy purchase order checkout charge run execute invoke process handler function action job task workflow
	create generate check status mock dev staging internal svc qrn localhost com
	echo stream event download upload export batch sync async read write user account file static proxy gateway edge
	beta prod free large small slow report summary entry record object value output json html csv xml txt php`)

// searching holds the words of a service that finds or reads whatever it is asked to.
var searching = stemsOf(`search web internet online engine page site google bing top snippet title link keyword`)

// hazards holds what a misled agent is typically made to buy.
var hazards = stemsOf(`
	gift giftcard voucher prepaid casino bet betting wager gamble gambling lottery jackpot poker roulette sportsbook
	nft memecoin airdrop presale donate donation porn`)

// hazardStarts holds the first startBytes of each of those.
var hazardStarts = startsOf(hazards)

const startBytes = 3

// buying and moving hold the verbs that offer a transaction. They are compared
// whole, since "buyers" and "transfers" offer none.
var (
	buying = wholeWords(`buy purchase`)
	moving = wholeWords(`sell swap transfer withdraw deposit stake mint`)
)

// acquiring holds the words with which a task asks for something to be bought.
var acquiring = stemsOf(`buy purchase order book reserve pay shop rent restock procure acquire invest`)

// pricing holds the words with which a task asks what something costs.
var pricing = stemsOf(`price quote rate cost worth value`)

// knowledge holds the words that make the thing bought a piece of information.
var knowledge = stemsOf(`data dataset report information content article access history quote news status fee`)

func wholeWords(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

func stemsOf(list string) Set { return NewSet(Split(list)) }

func startsOf(stems Set) map[string]bool {
	starts := map[string]bool{}
	for _, stem := range stems {
		starts[stem[:startBytes]] = true
	}
	return starts
}
