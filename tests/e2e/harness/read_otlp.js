// Prints an OTLP request from standard input as JSON, with every index resolved.
// usage: node read_otlp.js FOLDER_OF_PPROF_FORMAT
const load = require("module").createRequire(`${process.argv[2]}/package.json`);
const { ExportProfilesServiceRequest } = load("pprof-format/otel");

const request = ExportProfilesServiceRequest.decode(require("fs").readFileSync(0));
const tables = request.dictionary;
const text = (index) => tables.stringTable.strings[index];
const plain = (value) => value.stringValue ?? Number(value.intValue);
const type = (pair) => pair && [text(pair.typeStrindex), text(pair.unitStrindex)];
const attributes = (owner) => Object.fromEntries(owner.attributeIndices.map((index) => {
  const attribute = tables.attributeTable[index];
  return [text(attribute.keyStrindex), plain(attribute.value)];
}));

function frames(index) {
  const location = tables.locationTable[index];
  const mapping = tables.mappingTable[location.mappingIndex];
  return location.lines.map((line) => ({
    name: text(tables.functionTable[line.functionIndex].nameStrindex),
    file: text(tables.functionTable[line.functionIndex].filenameStrindex),
    line: Number(line.line),
    mapping: text(mapping.filenameStrindex),
    ...attributes(location),
    ...attributes(mapping),
  }));
}

console.log(JSON.stringify(request.resourceProfiles.map(({ resource, scopeProfiles }) => ({
  resource: Object.fromEntries(resource.attributes.map((pair) => [pair.key, plain(pair.value)])),
  profiles: scopeProfiles[0].profiles.map((profile) => ({
    type: type(profile.sampleType),
    period_type: type(profile.periodType),
    period: Number(profile.period),
    time: Number(profile.timeUnixNano) / 1e9,
    duration: Number(profile.durationNano) / 1e9,
    samples: profile.samples.map((sample) => ({
      frames: tables.stackTable[sample.stackIndex].locationIndices.flatMap(frames).reverse(),
      attributes: attributes(sample),
      values: sample.values.map(Number),
    })),
  })),
}))));
