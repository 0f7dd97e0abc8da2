#include "io/tensor_fields.h"

#include <algorithm>

#include "io/reading.h"

namespace wengert::io {

TensorFields::TensorFields(const std::string& path, const JsonItem& start, std::string_view list_key)
    : name(start.key), path_(path), keys_{"dtype", "shape", list_key}, depth_(start.depth) {
  if (start.kind != JsonItem::Kind::object)
    reject(ErrorKind::format, path, "it does not describe {} by an object.", shown(name));
}

TensorFields::Taken TensorFields::take(const JsonItem& item) {
  if (item.depth == depth_) {
    for (int field = 0; field < field_count; ++field) {
      if (!is_seen_[field]) reject(ErrorKind::format, path_, "it gives {} no {}.", shown(name), keys_[field]);
    }
    return Taken::last;
  }
  if (item.depth == depth_ + 1) {
    if (item.kind != JsonItem::Kind::end) start_field(item);
    return Taken::field;
  }
  if (field_ == list_field) return Taken::list_item;
  if (item.kind != JsonItem::Kind::integer || item.integer < 0 || shape.size() == max_rank) reject_field();
  shape.push_back(item.integer);
  return Taken::field;
}

void TensorFields::start_field(const JsonItem& item) {
  field_ = static_cast<int>(std::ranges::find(keys_, item.key) - keys_);
  if (field_ == field_count)
    reject(ErrorKind::format, path_, "it gives {} the unknown field {}.", shown(name), shown(item.key));
  if (std::exchange(is_seen_[field_], true))
    reject(ErrorKind::format, path_, "it gives {} its {} twice.", shown(name), item.key);
  if (item.kind != (field_ == dtype_field ? JsonItem::Kind::text : JsonItem::Kind::list)) reject_field();
  if (field_ == dtype_field) dtype = item.text;
}

void TensorFields::reject_field() const {
  reject(ErrorKind::format, path_, "it gives {} a bad {}.", shown(name), keys_[field_]);
}

void TensorFields::reject_dtype() const {
  reject(ErrorKind::format, path_, "{} has the unknown type {}.", shown(name), shown(dtype));
}

}  // namespace wengert::io
