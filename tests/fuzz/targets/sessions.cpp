#include <algorithm>
#include <stdexcept>

#include "core/session/session_file.h"
#include "tests/fuzz/target.h"

namespace hookscope::fuzz {
namespace {

const Path kFile = "/no-such-project/a.hooks.toml";
const Path kSample = "tests/fixtures/sessions/format-1.hooks.toml";

/// What the writer never writes.
const Seeds kByHand{
    "# A.\r\nmodel='.\\m.pt2'  # m\r\n\r\n[precision]\r\n'dtype' = \"BF16\" # a\r\n# b\r\n[[expect]]\r\nthat='1'",
    "hook = [ # all\n  {name = 'a', kind = 'pre', at = '.'}, # one\n  # two\n  {name='b',kind='PRE',at='x'}\n]\n",
    "inputs.x.file = 'a.npz' # x\ninputs.x.key = 'k'\nprecision.override = {at = '.', dtype = 'half'}\nview = {call=2}",
    "[inputs.\"a b\"]\nrandom='normal'\nseed=0\n[inputs]\ny = [[1, 2.5], [nan, true]]\ninput.1 = {text=\"\\u00e9\"}",
    "```toml\n[backward]\n\u00A0loss = '''\na'''\nkeep = [\n  'a', # first\n  \"b\"\n  , 'c' ]\n[train]\nlr='1'\n```\n",
    "[hook]\nname = 'a'\nkind = 'forward'\nat = '.'\nedit = \"\"\"x \\\n  \\t= \"1\"\"\"\"\n\n# apart\n\n[generate]\n",
    {"\xFF\xFE#\0\xE9\0\n\0[\0v\0i\0e\0w\0]\0", 20}};

/// The same for two sessions that mean the same.
std::string meaningOf(Session session) {
  std::ranges::sort(session.inputs, {}, &InputSpec::name);
  return formatSession(session, kFile);
}

void changeALittle(Session& session) {
  std::ranges::reverse(session.hooks);
  for (HookSpec& hook : session.hooks) hook.name += "'";
  for (InputSpec& input : session.inputs) input = {.name = input.name, .source = InputSpec::Source::Text, .text = "#"};
  for (Expectation& expectation : session.expectations) expectation.that += "\n";
  for (PrecisionOverride& entry : session.precision.overrides) entry.dtype = DType::Float64;
  if (session.backward) session.backward->keep.emplace_back("more");
  session.precision.policy = Policy::TorchCpu;
  ++(session.view.call /= 2);
}

/// A little, to nothing, or to every key.
Session changed(const Session& session, size_t choice) {
  static const Session sample = parseSession(readFile(kSample), kFile);
  Session other = choice % 3 == 0 ? session : choice % 3 == 1 ? Session() : sample;
  if (choice % 3 == 0) changeALittle(other);
  other.source = session.source;
  return other;
}

void requireSame(const std::string& text, const Session& session, const std::string& step) {
  if (meaningOf(parseSession(text, kFile)) != meaningOf(session)) fail("{} changed its meaning:\n{}", step, text);
}

void readAndSave(std::string_view input) {
  const Session session = parseSession(exactCopy(input).view(), kFile);
  try {
    requireSame(formatSession(session, kFile), session, "writing");
    if (reviseSession(session, kFile) != input) fail("saving with no change changed the file");
    const Session other = changed(session, input.size());
    requireSame(reviseSession(other, kFile), other, "saving a change");
  } catch (const Error& problem) {
    throw std::logic_error(fmt::format("a session that opens does not save: {}", problem.what()));
  }
}

Seeds sessionSeeds() {
  Seeds seeds = kByHand;
  seeds.push_back(readFile(kSample));
  return seeds;
}

const AddTarget kSession("session", {readAndSave, sessionSeeds});

}  // namespace
}  // namespace hookscope::fuzz
