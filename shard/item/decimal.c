#include "shard/item/decimal.h"

#include <sys/param.h>

enum { LEAST_EXPONENT = -130, MOST_EXPONENT = 125 };

#define OVERFLOW "Number overflow. Attempting to store a number with magnitude larger than supported range"

static bool check_exponent(int64_t exponent, struct error *error)
{
    if (exponent > MOST_EXPONENT)
        return FAIL(error, OVERFLOW);
    return exponent >= LEAST_EXPONENT ||
           FAIL(error,
                "Number underflow. Attempting to store a number with magnitude smaller than supported range");
}

static int take_sign(struct str *text)
{
    if (!text->len || (text->data[0] != '-' && text->data[0] != '+'))
        return 1;
    int sign = text->data[0] == '-' ? -1 : 1;
    *text = str_slice(*text, 1, text->len);
    return sign;
}

static bool parse_exponent(struct str text, int64_t *exponent)
{
    uint64_t size = 0;
    if (text.len == 0)
        return true;
    if (text.data[0] != 'e' && text.data[0] != 'E')
        return false;
    text = str_slice(text, 1, text.len);
    int sign = take_sign(&text);
    if (!str_to_u64(text, &size) || size > INT32_MAX)
        return false;
    *exponent = sign * (int64_t)size;
    return true;
}

bool decimal_parse(struct str text, struct decimal *number, struct error *error)
{
    struct str rest = text;
    int sign = take_sign(&rest);
    int64_t seen = 0, point = -1, first = -1, last = -1, exponent = 0; /* positions among the digits */
    for (; rest.len && (is_digit(*rest.data) || (*rest.data == '.' && point < 0));
         rest = str_slice(rest, 1, rest.len)) {
        if (*rest.data == '.') {
            point = seen;
            continue;
        }
        if (*rest.data != '0') {
            first = first < 0 ? seen : first;
            last = seen;
        }
        if (first >= 0 && seen - first < DECIMAL_MAX_DIGITS)
            number->digits[seen - first] = *rest.data;
        seen++;
    }
    if (text.len == 0)
        return FAIL(error, "The parameter cannot be converted to a numeric value");
    if (seen == 0 || !parse_exponent(rest, &exponent))
        return FAIL(error, "The parameter cannot be converted to a numeric value: %.*s", STR_BRIEF(text));
    if (first < 0) {
        *number = (struct decimal){0};
        return true;
    }
    exponent += (point < 0 ? seen : point) - first - 1;
    if (last - first >= DECIMAL_MAX_DIGITS)
        return FAIL(error, "Attempting to store more than 38 significant digits in a Number");
    if (!check_exponent(exponent, error))
        return false;
    number->sign = sign;
    number->exponent = (int)exponent;
    number->count = (size_t)(last - first + 1);
    return true;
}

static int lowest_power(const struct decimal *number)
{
    return number->exponent - (int)number->count + 1;
}

static int digit_at(const struct decimal *number, int power)
{
    bool significant = power <= number->exponent && power >= lowest_power(number);
    return significant ? number->digits[number->exponent - power] - '0' : 0;
}

static int compare_magnitudes(const struct decimal *a, const struct decimal *b)
{
    if (a->count && b->count && a->exponent != b->exponent)
        return a->exponent - b->exponent;
    return str_compare((struct str){a->digits, a->count}, (struct str){b->digits, b->count});
}

int decimal_compare(const struct decimal *a, const struct decimal *b)
{
    return a->sign == b->sign ? a->sign * compare_magnitudes(a, b) : a->sign - b->sign;
}

bool decimal_add(const struct decimal *a, const struct decimal *b, struct decimal *sum, struct error *error)
{
    if (compare_magnitudes(a, b) < 0)
        return decimal_add(b, a, sum, error);
    char digits[MOST_EXPONENT - LEAST_EXPONENT + DECIMAL_MAX_DIGITS + 1];
    int top = a->exponent + 1, bottom = MIN(lowest_power(a), lowest_power(b));
    int first = -1, last = -1, carry = 0; /* the places in `digits` of the first and last that are not 0 */
    for (int place = top - bottom; place >= 0; place--) {
        int digit = digit_at(a, top - place) + a->sign * b->sign * digit_at(b, top - place) + carry;
        carry = digit < 0 ? -1 : digit / 10;
        digits[place] = (char)('0' + digit - 10 * carry);
        if (digits[place] != '0') {
            first = place;
            last = last < 0 ? place : last;
        }
    }
    if (first < 0) {
        *sum = (struct decimal){0};
        return true;
    }
    if (last - first >= DECIMAL_MAX_DIGITS) /* DynamoDB calls a sum with too many digits an overflow too */
        return FAIL(error, OVERFLOW);
    if (!check_exponent(top - first, error))
        return false;
    *sum = (struct decimal){.sign = a->sign, .exponent = top - first, .count = (size_t)(last - first + 1)};
    memcpy(sum->digits, &digits[first], sum->count);
    return true;
}

void decimal_write(struct buf *out, const struct decimal *number)
{
    if (number->sign < 0)
        buf_add_char(out, '-');
    int lowest = lowest_power(number);
    for (int power = MAX(number->exponent, 0); power >= 0 || power >= lowest; power--) {
        if (power == -1)
            buf_add_char(out, '.');
        buf_add_char(out, (char)('0' + digit_at(number, power)));
    }
}

struct str decimal_plain(struct arena *arena, const struct decimal *number)
{
    struct buf out = {.arena = arena};
    decimal_write(&out, number);
    return buf_str(&out);
}

struct str decimal_sortable(struct arena *arena, const struct decimal *number)
{
    /* Sign, exponent, digits and an end mark; after the sign, all is inverted for a negative number. */
    unsigned char *bytes = arena_alloc(arena, number->count + 3);
    unsigned char flip = number->sign < 0 ? 0xff : 0;
    size_t len = 0;
    bytes[len++] = (unsigned char)(number->sign + 1);
    bytes[len++] = (unsigned char)(number->exponent - LEAST_EXPONENT) ^ flip;
    for (size_t i = 0; i < number->count; i++)
        bytes[len++] = (unsigned char)number->digits[i] ^ flip;
    bytes[len++] = flip;
    return (struct str){(char *)bytes, len};
}

size_t decimal_size(const struct decimal *number)
{
    if (number->count == 0)
        return 1;
    /* Digits are stored in pairs, aligned on the decimal point. */
    size_t padded = number->count + (number->exponent % 2 == 0);
    return 1 + (padded + 1) / 2 + (number->sign < 0);
}
