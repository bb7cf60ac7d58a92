import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.avro.Schema;
import org.apache.avro.SchemaNormalization;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.util.Utf8;

/** The market's records for both JVM engines: plain classes, read and written field by field with reused Avro coders. */
public class Market {
  public static class Row { public String symbol; }
  public static class Trade extends Row { public long ts; public double price; public int size; }
  public static class Quote extends Row { public long ts; public double bid, ask; }
  public static class QuotedTrade extends Row { public long ts, quoteTs; public double price, bid, ask; public int size; }
  public static class Total extends Row { public long n, size; }

  public static class Candle extends Row {
    public long windowStart, windowEnd, volume, firstTs = Long.MAX_VALUE, lastTs = Long.MIN_VALUE;
    public double open, close, high = Double.NEGATIVE_INFINITY, low = Double.POSITIVE_INFINITY;

    Candle add(Trade trade) {
      if (trade.ts < firstTs) { firstTs = trade.ts; open = trade.price; }
      if (trade.ts >= lastTs) { lastTs = trade.ts; close = trade.price; }
      high = Math.max(high, trade.price);
      low = Math.min(low, trade.price);
      volume += trade.size;
      return this;
    }

    Candle in(String key, long start, long end) {
      symbol = key;
      windowStart = start;
      windowEnd = end;
      return this;
    }
  }

  static QuotedTrade quoted(Trade trade, Quote quote) {
    QuotedTrade row = new QuotedTrade();
    row.symbol = trade.symbol;
    row.ts = trade.ts;
    row.price = trade.price;
    row.size = trade.size;
    row.quoteTs = quote.ts;
    row.bid = quote.bid;
    row.ask = quote.ask;
    return row;
  }

  static Total total(String symbol, long[] sums) {
    Total row = new Total();
    row.symbol = symbol;
    row.n = sums[0];
    row.size = sums[1];
    return row;
  }

  private static final int HEADER_BYTES = 10;
  private static final byte[] TRADE = header("schemas/trade"), QUOTE = header("schemas/quote"), TOTAL = header("dev/total");
  private static final byte[] CANDLE = header("schemas/candle"), QUOTED = header("schemas/quoted-trade");

  private static byte[] header(String name) {
    try {
      byte[] fingerprint = SchemaNormalization.parsingFingerprint("CRC-64-AVRO", new Schema.Parser().parse(new File(name + ".avsc")));
      byte[] header = {(byte) 0xc3, 1, 0, 0, 0, 0, 0, 0, 0, 0};
      System.arraycopy(fingerprint, 0, header, 2, 8);
      return header;
    } catch (Exception error) {
      throw new IllegalStateException(error);
    }
  }

  /** For one thread at a time. */
  static class Codec {
    private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    private final BinaryEncoder out = EncoderFactory.get().binaryEncoder(bytes, null);
    private BinaryDecoder in;
    private Utf8 text = new Utf8();

    private String open(byte[] value) throws IOException {
      in = DecoderFactory.get().binaryDecoder(value, HEADER_BYTES, value.length - HEADER_BYTES, in);
      text = in.readString(text);
      return text.toString();
    }

    Trade trade(byte[] value) {
      try {
        Trade trade = new Trade();
        trade.symbol = open(value);
        trade.ts = in.readLong();
        trade.price = in.readDouble();
        trade.size = in.readInt();
        return trade;
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    Quote quote(byte[] value) {
      try {
        Quote quote = new Quote();
        quote.symbol = open(value);
        quote.ts = in.readLong();
        quote.bid = in.readDouble();
        quote.ask = in.readDouble();
        return quote;
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    byte[] write(Row row) {
      try {
        bytes.reset();
        if (row instanceof Trade t) {
          begin(TRADE, t.symbol, t.ts);
          out.writeDouble(t.price);
          out.writeInt(t.size);
        } else if (row instanceof Quote q) {
          begin(QUOTE, q.symbol, q.ts);
          out.writeDouble(q.bid);
          out.writeDouble(q.ask);
        } else if (row instanceof Candle c) {
          begin(CANDLE, c.symbol, c.windowStart);
          out.writeLong(c.windowEnd);
          out.writeDouble(c.open);
          out.writeDouble(c.high);
          out.writeDouble(c.low);
          out.writeDouble(c.close);
          out.writeLong(c.volume);
        } else if (row instanceof QuotedTrade r) {
          begin(QUOTED, r.symbol, r.ts);
          out.writeDouble(r.price);
          out.writeInt(r.size);
          out.writeLong(r.quoteTs);
          out.writeDouble(r.bid);
          out.writeDouble(r.ask);
        } else if (row instanceof Total t) {
          begin(TOTAL, t.symbol, t.n);
          out.writeLong(t.size);
        }
        out.flush();
        return bytes.toByteArray();
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    private void begin(byte[] header, String symbol, long first) throws IOException {
      out.writeFixed(header);
      out.writeString(symbol);
      out.writeLong(first);
    }
  }
}
