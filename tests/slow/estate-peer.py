# The other side of estate.test.ts. It writes two events that the topology knows and one that it does not, or reads what it wrote.
import os, tempfile
from decimal import Decimal, getcontext
from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

getcontext().prec = 60
client = SchemaRegistryClient({'url': given['url']})
topic, naming = given['topic'], given['naming']
context = SerializationContext(topic, MessageField.VALUE)
conf = {'subject.name.strategy.type': naming.upper().replace('-', '_')}
LONG, AMOUNT = 2**63 - 1, Decimal('12345678901234567890.12')


def reference(name, text, kind, references=()):
    schema = Schema(text, kind, list(references))
    client.register_schema(name, schema)
    return SchemaReference(name, name, client.lookup_schema(name, schema).version)


def avro():
    amount = {'type': 'bytes', 'logicalType': 'decimal', 'precision': 30, 'scale': 2}
    record = lambda name, **fields: json.dumps(
        {'type': 'record', 'name': name, 'namespace': 'bank', 'fields': [{'name': k, 'type': v} for k, v in fields.items()]})
    money = reference('bank.Money', record('Money', amount=amount), 'AVRO')
    names = ['Opened', 'Closed', 'Audited']
    texts = [record(name, id='long', total='bank.Money') for name in names]
    rows = [{'id': id, 'total': {'amount': AMOUNT}} for id in (LONG, -LONG, 0)]
    if naming == 'topic':
        parts = [reference(f'{topic}.{name}', text, 'AVRO', [money]) for name, text in zip(names, texts)]
        parts = [SchemaReference(f'bank.{name}', part.subject, part.version) for name, part in zip(names, parts)]
        serialize = AvroSerializer(client, Schema(json.dumps([f'bank.{name}' for name in names]), 'AVRO', parts), conf=conf)
        write = lambda at: serialize((f'bank.{names[at]}', rows[at]), context)
    else:
        write = lambda at: AvroSerializer(client, Schema(texts[at], 'AVRO', [money]), conf=conf)(rows[at], context)
    read = lambda at, value: repr(AvroDeserializer(client, conf=conf, return_record_name=True)(value, context))
    return write, read, [f'bank.Opened {LONG} {AMOUNT}', f'bank.Closed {-LONG} {AMOUNT}']


def protobuf():
    import grpc_tools.protoc
    from confluent_kafka.schema_registry.confluent.type import decimal_pb2
    from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2, wrappers_pb2
    with tempfile.TemporaryDirectory() as folder:
        known = descriptor_pb2.FileDescriptorSet()
        for module in (decimal_pb2, timestamp_pb2, wrappers_pb2): module.DESCRIPTOR.CopyToProto(known.file.add())
        open(f'{folder}/in', 'wb').write(known.SerializeToString())
        flags = [f'-I{given["schemas"]}', f'--descriptor_set_in={folder}/in', f'-o{folder}/out', 'common/money.proto', 'orders.proto']
        assert grpc_tools.protoc.main(['protoc', *flags]) == 0
        for file in descriptor_pb2.FileDescriptorSet.FromString(open(f'{folder}/out', 'rb').read()).file:
            descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    kinds = [message_factory.GetMessageClass(descriptor_pool.Default().FindMessageTypeByName(f'shop.{name}')) for name in ('Placed', 'Refunded', 'Viewed')]
    total = {'amount': {'value': int(AMOUNT * 100).to_bytes(9, 'big', signed=True), 'precision': 22, 'scale': 2}, 'currency': 'EUR'}
    messages = [
        kinds[0](id=LONG, total=total, at={'seconds': 1700000000, 'nanos': 123456789}, notes={2**53 + 1: 'ü'}, hash=2**64 - 1,
                 lines=[{'sku': 'a', 'count': 2**32 - 1}, {}], rank=0, coupon={'value': ''}, token=b'\xff', channel='STORE'),
        kinds[1](id=-LONG, total=total),
        kinds[2](page='/'),
    ]
    write = lambda at: ProtobufSerializer(kinds[at], client, conf)(messages[at], context)
    # With no client it goes by its own class: Apicurio cannot give a schema's text as the descriptor that it would ask for.
    read = lambda at, value: str(ProtobufDeserializer(kinds[at], conf)(value, context))
    return write, read, [f'shop.Placed {LONG} {AMOUNT}', f'shop.Refunded {-LONG} {AMOUNT}']


def jsonSchema():
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
    text = lambda name: open(os.path.join(given['schemas'], name)).read()
    price = reference('common/price.json', text('common/price.json'), 'JSON')
    texts = [text('charged.schema.json'), text('voided.schema.json'), text('voided.schema.json').replace('oided', 'iewed')]
    rows = [{'kind': f'bill.{kind}', 'id': id, 'price': {'amount': 1234.5}} for kind, id in (('charged', LONG), ('voided', -LONG), ('viewed', 0))]
    rows[0].update({'first-name': 'Zoë', 'extra': {'a': [1, 2.5, None]}})
    if naming == 'topic':
        parts = [reference(f'{json.loads(each)["title"].lower()}.schema.json', each, 'JSON', [price]) for each in texts]
        whole = Schema(json.dumps({'$schema': 'http://json-schema.org/draft-07/schema#', 'title': 'Bill', 'oneOf': [{'$ref': part.name} for part in parts]}), 'JSON', parts)
        write = lambda at: JSONSerializer(whole, client, conf=conf)(rows[at], context)
    else:
        write = lambda at: JSONSerializer(Schema(texts[at], 'JSON', [price]), client, conf=conf)(rows[at], context)
    read = lambda at, value: json.dumps(JSONDeserializer(None, schema_registry_client=client, conf=conf)(value, context), sort_keys=True)
    return write, read, [f'Charged {LONG} 1234.50', f'Voided {-LONG} 1234.50']


write, read, lines = {'avro': avro, 'protobuf': protobuf, 'jsonSchema': jsonSchema}[given['language']]()
if given['action'] == 'read':
    result = [read(at, bytes.fromhex(value)) for at, value in enumerate(given['values'])]
else:
    key = AvroSerializer(client, '"long"', conf={'subject.name.strategy.type': 'TOPIC'})(LONG, SerializationContext(topic, MessageField.KEY))
    values = [write(at) for at in range(3)]
    producer = Producer({'bootstrap.servers': given['brokers']})
    for value in values: producer.produce(topic, value, key)
    assert producer.flush() == 0
    result = {'lines': [f'{line} {LONG}' for line in lines], 'values': [read(at, values[at]) for at in range(2)]}
